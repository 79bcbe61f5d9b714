// Fourier transforms in float32. Short signals go several at a time. A long one is a matrix, whose
// columns and then rows are such signals.
#include "kernels/portable/fft.h"

#include "kernels/cpu/fast_kernels.h"
#include "kernels/cpu/tasks.h"
#include "kernels/cpu/transpose.h"
#include "kernels/operators.h"
#include "kernels/portable/shapes.h"

#ifndef TALLOW_SIMD_FFT_SHARED
#define TALLOW_SIMD_FFT_SHARED
namespace tallow::simd {

// Strides in floats. One of the two is 2.
struct Signals {
  float* data;
  int64_t step;   // from one element to the next
  int64_t apart;  // from one signal to the next
};

// A signal as a matrix. A short one is a single row.
struct FftPlan {
  // Of the whole signal's length.
  ops::Complex Root(int64_t k) const { return row_roots[k / columns] * fine_roots[k % columns]; }

  int64_t rows = 1;
  int64_t columns = 1;
  bool inverse = false;
  const ops::Complex* row_roots = nullptr;     // as many as there are rows
  const ops::Complex* column_roots = nullptr;  // as many as there are columns
  const ops::Complex* fine_roots = nullptr;    // the first few of the whole length
  float* twiddles = nullptr;                   // a block, for the first columns
};

}  // namespace tallow::simd
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/fft.cc"
#include "hwy/foreach_target.h"
#include "kernels/cpu/fft_passes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tallow::simd::HWY_NAMESPACE {

void LoadSignals(const Signals& signals, int64_t first, int64_t count, int64_t length,
                 float* block) {
  const float* from = signals.data + first * signals.apart;
  if (count < kLanes) std::fill_n(block, 2 * length * kLanes, 0.0F);
  if (signals.step == 2) return Transpose(from, signals.apart, count, 2 * length, block, kLanes);
  for (int64_t k = 0; k < length; ++k, from += signals.step) {
    if (count < kLanes) {
      Transpose(from, 2, count, 2, block + 2 * k * kLanes, kLanes);
      continue;
    }
    Pair pair;
    hn::LoadInterleaved2(D(), from, pair.real, pair.imaginary);
    pair.Store(block, k);
  }
}

void StoreSignals(const float* block, int64_t first, int64_t count, int64_t length,
                  const Signals& signals) {
  float* to = signals.data + first * signals.apart;
  if (signals.step == 2) return Transpose(block, kLanes, 2 * length, count, to, signals.apart);
  for (int64_t k = 0; k < length; ++k, to += signals.step) {
    if (count < kLanes) {
      Transpose(block + 2 * k * kLanes, kLanes, 2, count, to, 2);
      continue;
    }
    const Pair pair = Pair::Load(block, k);
    hn::StoreInterleaved2(pair.real, pair.imaginary, D(), to);
  }
}

// Those of the columns' results that lie between the two halves of a long transform.
void PrepareTwiddles(const FftPlan& plan) {
  for (int64_t k = 0; k < plan.rows; ++k) {
    for (int64_t lane = 0; lane < kLanes; ++lane) {
      const ops::Complex root = plan.Root(k * lane % (plan.rows * plan.columns));
      plan.twiddles[2 * k * kLanes + lane] = static_cast<float>(root.real);
      plan.twiddles[(2 * k + 1) * kLanes + lane] = static_cast<float>(root.imaginary);
    }
  }
}

void TransformSignals(const FftPlan& plan, bool goes_down, const Signals& from, const Signals& to,
                      Share share, float* scratch) {
  const int64_t length = goes_down ? plan.rows : plan.columns;
  for (int64_t first = share.first; first < share.end(); first += kLanes) {
    const int64_t count = std::min(kLanes, share.end() - first);
    LoadSignals(from, first, count, length, scratch);
    float* block = TransformBlock(goes_down ? plan.row_roots : plan.column_roots, length,
                                  plan.inverse, scratch, scratch + 2 * length * kLanes);
    for (int64_t k = 1; goes_down && k < length; ++k)
      (Pair::Load(block, k) * (Pair::Load(plan.twiddles, k) * Pair::Of(plan.Root(k * first))))
          .Store(block, k);
    StoreSignals(block, first, count, length, to);
  }
}

}  // namespace tallow::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tallow::simd {
namespace {

HWY_EXPORT(PrepareTwiddles);
HWY_EXPORT(TransformSignals);

using ops::Complex;

constexpr int64_t kMostLanes = 16;

class Fft {
 public:
  explicit Fft(const KernelContext& call)
      : call_(call),
        lanes_(call.input(0).shape, ops::AxisOf(call)),
        full_(ops::TransformedLength(lanes_.length)) {
    plan_.inverse = ops::Decode<ops::FftAttrs>(call).inverse;
    const int64_t together = lanes_.inner == 2 ? lanes_.outer : lanes_.inner / 2;
    if (full_ != lanes_.length || full_ > 2048 || (together < 4 && full_ > 64)) {
      // The columns keep a factor of two, for the middle bin.
      const int64_t rest = full_ % 2 == 0 ? full_ / 2 : full_;
      for (int64_t rows = 2; rows * rows <= full_; ++rows) {
        if (rest % rows == 0) plan_.rows = rows;
      }
    }
    plan_.columns = full_ / plan_.rows;
    // In floats, of which a Complex takes four.
    int64_t used = 0;
    const auto take = [&](int64_t floats) {
      return std::exchange(used, used + WholeLines(floats));
    };
    take(4 * (plan_.rows + 2 * plan_.columns));
    twiddles_ = take(2 * plan_.rows * kMostLanes);
    block_floats_ = 4 * std::max(plan_.rows, plan_.columns) * kMostLanes;
    blocks_ = take(block_floats_ * call.thread_count());
    signal_ = take(plan_.rows > 1 ? 2 * full_ : 0);
    matrix_ = take(plan_.rows > 1 ? 2 * full_ : 0);
    filter_ = take(Convolves() ? 2 * full_ : 0);
    chirp_ = take(Convolves() ? 2 * lanes_.length : 0);
    floats_ = used;
  }

  uint64_t scratch_bytes() const { return floats_ * kFloatBytes; }

  void Run() {
    Prepare();
    float* input = call_.input(0).as<float>();
    float* output = call_.output().as<float>();
    const int64_t size = lanes_.length * lanes_.inner;
    if (plan_.rows == 1 && lanes_.inner == 2)
      return Transform(false, {input, 2, size}, {output, 2, size}, lanes_.outer);
    for (int64_t at = 0; at < lanes_.outer * size && !call_.IsCancelled(); at += size) {
      if (plan_.rows == 1) {
        Transform(false, {input + at, lanes_.inner, 2}, {output + at, lanes_.inner, 2},
                  lanes_.inner / 2);
      } else if (lanes_.inner == 2 && !Convolves()) {
        TransformLong(input + at, output + at);
      } else {
        for (int64_t i = at; i < at + lanes_.inner; i += 2) TransformCopy(input + i, output + i);
      }
    }
  }

 private:
  bool Convolves() const { return full_ != lanes_.length; }
  float* At(int64_t offset) const { return call_.scratch<float>() + offset; }
  static Complex Get(const float* from) { return {from[0], from[1]}; }
  static void Put(Complex number, float* to) {
    to[0] = static_cast<float>(number.real);
    to[1] = static_cast<float>(number.imaginary);
  }

  void Prepare() {
    Complex* roots = call_.scratch<Complex>();
    const auto fill = [&](int64_t count, int64_t length) {
      for (int64_t k = 0; k < count; ++k) roots[k] = ops::RootOfUnity(k, length, plan_.inverse);
      return std::exchange(roots, roots + count);
    };
    plan_.column_roots = fill(plan_.columns, plan_.columns);
    if (plan_.rows == 1) return;
    plan_.row_roots = fill(plan_.rows, plan_.rows);
    plan_.fine_roots = fill(plan_.columns, full_);
    plan_.twiddles = At(twiddles_);
    HWY_DYNAMIC_DISPATCH(PrepareTwiddles)(plan_);
    if (!Convolves()) return;
    float* signal = At(signal_);
    std::fill_n(signal, 2 * full_, 0.0F);
    ops::ForEachOfChirp(lanes_.length, plan_.inverse, [&](int64_t k, Complex root) {
      Put(root, At(chirp_) + 2 * k);
      const Complex tap = root.Conjugate() * Complex{1 / static_cast<double>(full_), 0};
      Put(tap, signal + 2 * k);
      if (k > 0) Put(tap, signal + 2 * (full_ - k));
    });
    TransformLong(signal, At(filter_));
  }

  void Transform(bool goes_down, const Signals& from, const Signals& to, int64_t count) const {
    const int64_t length = goes_down ? plan_.rows : plan_.columns;
    InShares(call_, DivideUp(count, kMostLanes), length * kMostLanes, [&](int thread, Share share) {
      share.first *= kMostLanes;
      share.count = std::min(share.count * kMostLanes, count - share.first);
      HWY_DYNAMIC_DISPATCH(TransformSignals)(plan_, goes_down, from, to, share,
                                             At(blocks_ + thread * block_floats_));
    });
  }

  // The two may be the same.
  void TransformLong(float* from, float* to) const {
    Transform(true, {from, 2 * plan_.columns, 2}, {At(matrix_), 2 * plan_.columns, 2},
              plan_.columns);
    Transform(false, {At(matrix_), 2, 2 * plan_.columns}, {to, 2 * plan_.rows, 2}, plan_.rows);
  }

  // For a signal whose elements lie apart, or that needs Bluestein's algorithm.
  void TransformCopy(const float* input, float* output) const {
    float* signal = At(signal_);
    const float* chirp = At(chirp_);
    const float* filter = At(filter_);
    const bool convolves = Convolves();
    for (int64_t k = 0; k < lanes_.length; ++k) {
      const Complex x = Get(input + k * lanes_.inner);
      Put(convolves ? x * Get(chirp + 2 * k) : x, signal + 2 * k);
    }
    std::fill(signal + 2 * lanes_.length, signal + 2 * full_, 0.0F);
    TransformLong(signal, signal);
    if (convolves) {
      for (int64_t i = 0; i < 2 * full_; i += 2)
        Put((Get(signal + i) * Get(filter + i)).Conjugate(), signal + i);
      TransformLong(signal, signal);
    }
    for (int64_t k = 0; k < lanes_.length; ++k) {
      const Complex bin = Get(signal + 2 * k);
      Put(convolves ? bin.Conjugate() * Get(chirp + 2 * k) : bin, output + k * lanes_.inner);
    }
    if (convolves) ops::MendRealBins(input, lanes_.length, lanes_.inner, output);
  }

  const KernelContext& call_;
  ops::Lanes lanes_;
  int64_t full_;
  FftPlan plan_;
  // Where the parts of the scratch begin. The roots come first.
  int64_t twiddles_, blocks_, signal_, matrix_, filter_, chirp_;
  int64_t block_floats_;
  int64_t floats_;
};

bool Accepts(const KernelContext& call) {
  call.ReserveScratch(Fft(call).scratch_bytes());
  return true;
}

Status Run(const KernelContext& call) {
  Fft(call).Run();
  return {};
}

constexpr const Operator* kOperators[] = {&ops::kFft};

}  // namespace

const FastKernel kFft = {"fft", kOperators, Accepts, Run};

}  // namespace tallow::simd
#endif
