// A dense layer whose kernel (inputs, outputs) is too large to pack or to copy for each slice.
// It is read in place, once a pass: a slice is the whole batch, and its channels are a block of
// the kernel's rows. Smaller layers run as 1×1 convolutions.
#include "epilogue.h"
#include "product.h"

namespace pyconv::PYCONV_ISA {
namespace {

// How many kernel rows to work on at a time: a block that stays in cache while its panels are
// visited. The next block is fetched meanwhile, in address order.
Index block_rows(Index outputs, Index images) {
  // A large batch's sums no longer stay in cache, so deeper blocks pay by visiting them less often.
  return clamp((images < 128 ? 16384 : 65536) / outputs / 12 * 12, 12, 192);
}

// Fetches the share of the next block that goes with the panel at `column`.
void prefetch_share(const float* next_block, Index rows, Index column) {
  for (Index i = column * rows; i < (column + kPanel) * rows; i += kLineFloats)
    prefetch(next_block + i);
}

// The slice's share of x (n, inputs) × kernel, into its own copy of `parts` (n, outputs).
PYCONV_ARGUMENTS(Forward, In x, kernel; Out parts; Index inputs, outputs;);

// Adds the products of a few rows, each of which is read in address order.
template <int Rows>
PYCONV_LOOP_BODY void add_rows(const float* x, const float* rows, Index outputs, float* y) {
  Vec factor[Rows];
  PYCONV_UNROLL for (int r = 0; r < Rows; ++r) factor[r] = splat(x[r]);
  const float* next = rows + Rows * outputs;
  for (Index c = 0; c < outputs; c += kLanes) {
    Vec sum = load(y + c);
    PYCONV_UNROLL for (int r = 0; r < Rows; ++r, next += kLanes) {
      prefetch(next);
      sum = fma(load(rows + r * outputs + c), factor[r], sum);
    }
    store(y + c, sum, outputs - c);
  }
}

void dense_forward(const Forward& a, const Slice& slice) {
  const Range inputs = channels_of(slice, a.inputs);
  if (slice.images == 1 && a.outputs >= 4 * kPanel) {  // then only the reading counts
    clear(a.parts, a.outputs);
    Index k = inputs.begin;
    for (; k + 4 <= inputs.end; k += 4)
      add_rows<4>(a.x + k, a.kernel + k * a.outputs, a.outputs, a.parts);
    for (; k < inputs.end; ++k) add_rows<1>(a.x + k, a.kernel + k * a.outputs, a.outputs, a.parts);
    return;
  }
  const Index rows = block_rows(a.outputs, slice.images);
  const bool cached = a.inputs * a.outputs <= 65536;
  for (Index k = inputs.begin; k < inputs.end; k += rows) {
    const Matrix left{a.x + k, a.inputs, 1, min(rows, inputs.end - k)};
    const float* block = a.kernel + k * a.outputs;
    const Index next_rows = cached ? 0 : min(rows, inputs.end - k - left.depth);
    for (Index c = 0; c < a.outputs; c += kPanel) {
      prefetch_share(block + left.depth * a.outputs, next_rows, c);
      const Store output{a.parts + c, a.outputs, k > inputs.begin};
      Product<Matrix, Store>(slice.images, a.outputs - c)(left, {block + c, a.outputs}, output);
    }
  }
}

// y = the sum of `count` parts, `stride` floats apart, with bias and ReLU. A slice is some images.
PYCONV_ARGUMENTS(Finish, In parts, bias; Out y; Index outputs, count, stride, relu;);

void dense_finish(const Finish& a, const Slice& slice) {
  for (Index row = 0; row < slice.images * a.outputs; row += a.outputs) {
    for (Index c = 0; c < a.outputs; c += kLanes) {
      Vec sum = load(a.bias + c);
      for (Index part = 0; part < a.count; ++part)
        sum = sum + load(a.parts + part * a.stride + row + c);
      store(a.y + row + c, max(relu_floor(a.relu), sum), a.outputs - c);
    }
  }
}

// dx and dkernel, either of which may be null.
PYCONV_ARGUMENTS(Backward, In x, kernel, dy; Out dx, dkernel; Index inputs, outputs;);

class DenseBackward {
 public:
  DenseBackward(const Backward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        images_(slice.images),
        padded_(round_up(images_, kLanes)),
        block_(block_rows(a.outputs, images_)),
        inputs_(channels_of(slice, a.inputs)),
        dy_transposed_(scratch.floats(a.outputs * padded_)),
        dx_transposed_(scratch.floats(block_ * padded_)) {}

  void run() const {
    if (a_.dx) transpose(a_.dy, a_.outputs, images_, a_.outputs, dy_transposed_, padded_);
    for (Index k = inputs_.begin; k < inputs_.end; k += block_) {
      const Index rows = min(block_, inputs_.end - k);
      if (a_.dkernel) kernel_gradient(k, rows);
      if (a_.dx) input_gradient(k, rows);
    }
  }

 private:
  void kernel_gradient(Index k, Index rows) const {
    const Matrix left{a_.x + k, 1, a_.inputs, images_};
    for (Index c = 0; c < a_.outputs; c += kPanel) {
      if (a_.dx) prefetch_share(a_.kernel + k * a_.outputs, rows, c);
      Product<Matrix, Store>(rows, a_.outputs - c)(
          left, {a_.dy + c, a_.outputs}, {a_.dkernel + k * a_.outputs + c, a_.outputs, false});
    }
  }

  // dxᵀ = kernel × dyᵀ, with vectors along the batch, so that the kernel needs no transpose.
  void input_gradient(Index k, Index rows) const {
    const Matrix left{a_.kernel + k * a_.outputs, a_.outputs, 1, a_.outputs};
    for (Index image = 0; image < padded_; image += kPanel)
      Product<Matrix, Store>(rows, padded_ - image)(left, {dy_transposed_ + image, padded_},
                                                    {dx_transposed_ + image, padded_, false});
    transpose(dx_transposed_, padded_, rows, images_, a_.dx + k, a_.inputs);
  }

  Backward a_;
  Index images_, padded_, block_;
  Range inputs_;
  float *dy_transposed_, *dx_transposed_;
};

}  // namespace

extern constexpr Kernel dense_kernels[] = {kernel<Forward, dense_forward>("dense_forward"),
                                           kernel<Finish, dense_finish>("dense_finish"),
                                           kernel<Backward, DenseBackward>("dense_backward"),
                                           {}};

}  // namespace pyconv::PYCONV_ISA
