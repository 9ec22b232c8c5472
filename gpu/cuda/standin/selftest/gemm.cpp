// The conventions that src/cublas.cpp lists.
#include <cublasLt.h>

#include <cmath>
#include <cstdint>

#include "selftest.h"

namespace {

using Floats = std::vector<float>;

// Starts as the product in NVIDIA's GemmEx sample: [1 2; 3 4] [5 6; 7 8].
struct Gemm {
  Card card;
  cublasLtHandle_t handle;
  cublasOperation_t transa = CUBLAS_OP_N, transb = CUBLAS_OP_N;
  int m = 2, n = 2, k = 2, lda = 2, ldb = 2, ldc = 2;
  float alpha = 1, beta = 0;
  float *a = pinned({1, 3, 2, 4}), *b = pinned({5, 7, 6, 8}), *c = pinned({NAN, NAN, NAN, NAN});
  cudaDataType a_type = CUDA_R_32F, b_type = CUDA_R_32F, c_type = CUDA_R_32F;

  cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  float *bias = nullptr, *workspace = nullptr;

  Gemm() { OK(cublasLtCreate(&handle)); }

  static cublasLtMatrixLayout_t layout(cudaDataType type, bool transposed, int rows, int columns, int ld) {
    cublasLtMatrixLayout_t made;
    OK(cublasLtMatrixLayoutCreate(&made, type, transposed ? columns : rows, transposed ? rows : columns, ld));
    return made;
  }

  cublasStatus_t queue() const {
    cublasLtMatmulDesc_t operation;
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &transa, sizeof transa));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSB, &transb, sizeof transb));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &epilogue, sizeof epilogue));
    OK(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &bias, sizeof bias));
    auto left = layout(a_type, transa, m, k, lda), right = layout(b_type, transb, k, n, ldb), out = layout(c_type, false, m, n, ldc);
    cublasLtMatmulPreference_t preference;
    OK(cublasLtMatmulPreferenceCreate(&preference));
    cublasLtMatmulHeuristicResult_t best;
    int found;
    if (auto failure = cublasLtMatmulAlgoGetHeuristic(handle, operation, left, right, out, out, preference, 1, &best, &found)) return failure;
    return cublasLtMatmul(handle, operation, &alpha, a, left, b, right, &beta, c, out, c, out, &best.algo, workspace, 0, card.stream);
  }

  Floats result(int count) const {
    OK(queue());
    OK(card.wait());
    return {c, c + count};
  }
};

// Packs two numbers that bf16 holds exactly.
float pair(float first, float second) {
  return __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, first) >> 16 | __builtin_bit_cast(uint32_t, second));
}

}  // namespace

// The sample's answer is [19 22; 43 50]. C starts as NaN, so this also shows that beta = 0 does not read it.
TEST(nvidias_worked_example) { EXPECT(Gemm().result(4) == Floats({19, 43, 22, 50})); }

// 2 [1 2 3; 4 5 6] [1; 10; 100] + 3 [1; 2], with every operand padded.
TEST(transposes_and_leading_dimensions) {
  for (bool transpose_a : {false, true})
    for (bool transpose_b : {false, true}) {
      Gemm g;
      g.m = 2, g.n = 1, g.k = 3, g.alpha = 2, g.beta = 3;
      g.transa = transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
      g.transb = transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
      g.a = transpose_a ? pinned({1, 2, 3, NAN, 4, 5, 6}) : pinned({1, 4, NAN, 2, 5, NAN, 3, 6});
      g.b = transpose_b ? pinned({1, NAN, 10, NAN, 100}) : pinned({1, 10, 100});
      g.c = pinned({1, 2, -1});
      g.lda = transpose_a ? 4 : 3, g.ldb = transpose_b ? 2 : 4, g.ldc = 3;
      EXPECT(g.result(3) == Floats({645, 1314, -1}));

      g.lda = transpose_a ? 3 : 2, g.ldb = transpose_b ? 1 : 3, g.ldc = 2;
      OK(g.queue());
      for (int *ld : {&g.lda, &g.ldb, &g.ldc}) {
        --*ld;
        EXPECT(g.queue() == CUBLAS_STATUS_INVALID_VALUE);
        ++*ld;
      }
    }
}

TEST(type_combinations) {
  Gemm g;
  g.c_type = CUDA_R_16BF;
  EXPECT(g.queue() == CUBLAS_STATUS_NOT_SUPPORTED);
  g.a_type = CUDA_R_16BF, g.a = pinned({pair(1, 3), pair(2, 4)});
  EXPECT(g.queue() == CUBLAS_STATUS_NOT_SUPPORTED);
  g.b_type = CUDA_R_16BF, g.b = pinned({pair(5, 7), pair(6, 8)});
  EXPECT(g.result(2) == Floats({pair(19, 43), pair(22, 50)}));
  g.c_type = CUDA_R_32F;
  EXPECT(g.result(4) == Floats({19, 43, 22, 50}));
}

TEST(a_bias_goes_down_the_columns_before_relu) {
  Gemm g;
  g.epilogue = CUBLASLT_EPILOGUE_BIAS, g.bias = pinned({-20, 100});
  EXPECT(g.result(4) == Floats({-1, 143, 2, 150}));
  g.epilogue = CUBLASLT_EPILOGUE_RELU_BIAS;
  EXPECT(g.result(4) == Floats({0, 143, 2, 150}));
}

TEST(the_workspace_and_a_methods_operands_are_aligned) {
  Gemm g;
  g.workspace = on_device(8192) + 32;
  EXPECT(g.queue() == CUBLAS_STATUS_INVALID_VALUE);
  g.workspace += 32;
  OK(g.queue());
  g.a = pinned({0, 1, 3, 2, 4}) + 1;
  EXPECT(g.queue() == CUBLAS_STATUS_NOT_SUPPORTED);
}

TEST(operand_past_the_end_faults) {
  Gemm g;
  g.ldb = 3;
  OK(g.queue());
  EXPECT(g.card.wait() == CUDA_ERROR_ILLEGAL_ADDRESS);
}
