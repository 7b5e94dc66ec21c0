"""What every suite shares: options, worker processes, timing and results."""
