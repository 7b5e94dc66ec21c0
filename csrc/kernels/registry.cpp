// The kernels of one instruction set.
#include "common.h"

#define PYCONV_QUOTE(name) #name
#define PYCONV_NAME(name) PYCONV_QUOTE(name)

namespace pyconv::PYCONV_ISA {

extern const Kernel batch_norm_kernels[], conv_backward_kernels[], conv_forward_kernels[],
    dense_kernels[], depthwise_forward_kernels[], depthwise_backward_kernels[],
    elementwise_kernels[], loss_kernels[], multiply_kernels[], optimizer_kernels[], pool_kernels[],
    product_kernels[], resample_kernels[], sample_norm_kernels[], source_kernels[],
    winograd_kernels[];

constexpr const Kernel* kFamilies[] = {batch_norm_kernels,
                                       conv_backward_kernels,
                                       conv_forward_kernels,
                                       dense_kernels,
                                       depthwise_forward_kernels,
                                       depthwise_backward_kernels,
                                       elementwise_kernels,
                                       loss_kernels,
                                       multiply_kernels,
                                       optimizer_kernels,
                                       pool_kernels,
                                       product_kernels,
                                       resample_kernels,
                                       sample_norm_kernels,
                                       source_kernels,
                                       winograd_kernels,
                                       nullptr};

extern constexpr InstructionSet instruction_set{PYCONV_NAME(PYCONV_ISA), kLanes, kFamilies};

}  // namespace pyconv::PYCONV_ISA
