// Adding up gradients and updating weights, with Keras's arithmetic. A slice's channels are a
// range of the `size` floats.
#include "common.h"

namespace pyconv::PYCONV_ISA {
namespace {

// The optimizers square their gradients, so "finite" means that the square is.
PYCONV_INLINE Vec zero_if_finite(Vec x) { return x * x * zero(); }

// sum = the `count` parts, `stride` floats apart, added in order: to what `sum` holds if
// `accumulate`. Sets `fault`, which may be null, if a value is not finite.
PYCONV_ARGUMENTS(ReducePartials, In parts; InOut sum; Flag fault;
                 Index size, count, stride, accumulate;);

PYCONV_LOOP_BODY void reduce_partials(const ReducePartials& arguments, const Slice& slice) {
  const ReducePartials a = arguments;
  const Range range = channels_of(slice, a.size);
  float lanes[kLanes] = {};
  Vec probe = zero();
  for (Index i = range.begin; i < range.end; i += kLanes) {
    Vec sum = load((a.accumulate ? a.sum : a.parts) + i);
    for (Index part = !a.accumulate; part < a.count; ++part)
      sum = sum + load(a.parts + part * a.stride + i);
    if (a.count) store(a.sum + i, sum, range.end - i);
    if (i + kLanes > range.end) store_part(lanes, sum, range.end - i), sum = load(lanes);
    probe = probe + zero_if_finite(sum);
  }
  store(lanes, probe);
  for (const float lane : lanes)
    if (lane != 0 && a.fault) *a.fault = 1;
}

// `norm` is a partial result: the Euclidean norm of the slice's values, which are whole lines.
// Doubles hold the sum of squares, which may be too large for a float.
PYCONV_ARGUMENTS(MeasureNorm, In x; Out norm; Index size;);

PYCONV_LOOP_BODY void measure_norm(const MeasureNorm& a, const Slice& slice) {
  const Range range = channels_of(slice, a.size);
  double lanes[kLineFloats] = {}, sum = 0;
  for (const float *x = a.x + range.begin, *end = a.x + range.end; x < end; x += kLineFloats)
    for (Index lane = 0; lane < kLineFloats; ++lane) lanes[lane] += double(x[lane]) * x[lane];
  for (const double lane : lanes) sum += lane;
  *a.norm = float(sqrt(sum));
}

// The `factor`, at most 1, that brings a vector down to the norm `limit`. `parts` are its pieces'.
PYCONV_ARGUMENTS(ClipFactor, In parts; Out factor; Index count, stride; Real limit;);

void clip_factor(const ClipFactor& a, const Slice&) {
  double sum = 0;
  for (Index i = 0; i < a.count; ++i) sum += double(a.parts[i * a.stride]) * a.parts[i * a.stride];
  *a.factor = float(a.limit / fmax(sqrt(sum), a.limit));
}

// `first` and `second` are the optimizer's two slots; their meaning and that of the two decay
// rates is given with each rule. `factor` is null, or one float that multiplies the gradient.
// Nothing changes if `fault` is set.
PYCONV_ARGUMENTS(Update, In gradient, factor, fault; InOut weight, first, second;
                 Index size, nesterov; Real first_decay, second_decay, epsilon, weight_decay;);

// weight -= step(gradient, i, lanes). A weight that would overflow keeps its value.
template <class Step>
PYCONV_INLINE void descend(const Update& a, const Slice& slice, Step step) {
  if (*a.fault != 0) return;
  const Range range = channels_of(slice, a.size);
  const Vec decay = splat(float(a.weight_decay * slice.controls->learning_rate));
  const Vec factor = splat(a.factor ? *a.factor : 1.0f);
  for (Index i = range.begin; i < range.end; i += kLanes) {
    const Vec old = load(a.weight + i);
    const Vec next = old - old * decay - step(load(a.gradient + i) * factor, i, range.end - i);
    store(a.weight + i, select(any_nan(next - next, next), old, next), range.end - i);
  }
}

// The step of a velocity kept in `first`, with momentum `first_decay`.
PYCONV_INLINE Vec with_momentum(const Update& a, Vec step, Index i, Index lanes) {
  if (!a.first) return step;
  const Vec momentum = splat(float(a.first_decay));
  Vec velocity = fma(load(a.first + i), momentum, step);
  velocity = select(any_nan(velocity - velocity, velocity), zero(), velocity);
  store(a.first + i, velocity, lanes);
  return a.nesterov ? fma(velocity, momentum, step) : velocity;
}

// Moves the running mean at `mean` towards `value`.
PYCONV_INLINE Vec follow(float* mean, Vec value, double decay, Index lanes) {
  const Vec moved = fma(value - load(mean), splat(float(1 - decay)), load(mean));
  store(mean, moved, lanes);
  return moved;
}

PYCONV_LOOP_BODY void sgd(const Update& arguments, const Slice& slice) {
  const Update a = arguments;
  const Vec rate = splat(float(slice.controls->learning_rate));
  descend(a, slice,
          [&](Vec g, Index i, Index lanes) { return with_momentum(a, g * rate, i, lanes); });
}

// `second` is the mean square of the gradient.
PYCONV_LOOP_BODY void rmsprop(const Update& arguments, const Slice& slice) {
  const Update a = arguments;
  const Vec rate = splat(float(slice.controls->learning_rate)), epsilon = splat(float(a.epsilon));
  descend(a, slice, [&](Vec g, Index i, Index lanes) {
    const Vec square = follow(a.second + i, g * g, a.second_decay, lanes);
    return with_momentum(a, g * rate / root(square + epsilon), i, lanes);
  });
}

// `first` is the mean of the gradient, and `second` its mean square.
PYCONV_LOOP_BODY void adam(const Update& arguments, const Slice& slice) {
  const Update a = arguments;
  const double step = double(slice.controls->step);
  const double correction = sqrt(1 - pow(a.second_decay, step)) / (1 - pow(a.first_decay, step));
  const Vec rate = splat(float(slice.controls->learning_rate * correction));
  const Vec epsilon = splat(float(a.epsilon));
  descend(a, slice, [&](Vec g, Index i, Index lanes) {
    const Vec mean = follow(a.first + i, g, a.first_decay, lanes);
    return mean * rate / (root(follow(a.second + i, g * g, a.second_decay, lanes)) + epsilon);
  });
}

// Adds 1 to each of `size` counters unless `fault` is set. Counted here, steps and updates agree
// with the weights whenever Python is interrupted.
PYCONV_ARGUMENTS(CountStep, In fault; Counters counters; Index size;);

void count_step(const CountStep& a, const Slice&) {
  for (Index i = 0; i < a.size; ++i) a.counters[i] += *a.fault == 0;
}

}  // namespace

extern constexpr Kernel optimizer_kernels[] = {
    kernel<ReducePartials, reduce_partials>("reduce_partials"),
    kernel<MeasureNorm, measure_norm>("measure_norm"),
    kernel<ClipFactor, clip_factor>("clip_factor"),
    kernel<Update, sgd>("sgd"),
    kernel<Update, rmsprop>("rmsprop"),
    kernel<Update, adam>("adam"),
    kernel<CountStep, count_step>("count_step"),
    {}};

}  // namespace pyconv::PYCONV_ISA
