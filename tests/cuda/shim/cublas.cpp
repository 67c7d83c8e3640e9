/* cuBLASLt as plain loops that insist on its preconditions. Matrices are column-major. */
#include <cstring>

#include "cublasLt.h"
#include "shim.h"

extern "C" {
#include "base/number.h"
}

using shim::require;

struct cublasLtContext {
    int type, compute;
    int64_t rows, columns, leading, set[SHIM_BLAS_ATTRIBUTES];

    int64_t batch() const {
        return set[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] ? set[CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT]
                                                       : 1;
    }
    int64_t offset(int64_t matrix, int64_t row, int64_t column) const {
        return matrix * set[CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET] + row + column * leading;
    }
    size_t extent() const {
        return offset(batch() - 1, rows - 1, columns - 1) + 1;
    }
};

using table = cublasLtContext;

static constexpr size_t WORKSPACE_BYTES = 1000;

static cublasStatus_t status_of(bool succeeded) {
    return succeeded ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

const char *cublasLtGetStatusString(cublasStatus_t) {
    return "the shim failed on request";
}

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    return status_of(shim::create(handle));
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    shim::destroy(handle);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *product, cublasComputeType_t compute,
                                        cudaDataType scale) {
    return status_of(shim::create(product, {scale, compute}));
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matrix, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
    require(leading >= (int64_t)rows, "a leading dimension covers a column");
    return status_of(shim::create(matrix, {type, 0, (int64_t)rows, (int64_t)columns, leading}));
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t object, shim_blas_attribute name,
                                              const void *value, size_t bytes) {
    require(bytes == (name < CUBLASLT_MATMUL_DESC_BIAS_POINTER ? 4 : 8),
            "an attribute has its size");
    memcpy(&object->set[name], value, bytes);
    return status_of(!shim::count_call());
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t wishes, int,
                                              cublasLtMatmulHeuristicResult_t *results,
                                              int *found) {
    bool turn_a = product->set[CUBLASLT_MATMUL_DESC_TRANSA],
         turn_b = product->set[CUBLASLT_MATMUL_DESC_TRANSB];
    require((turn_a ? a->columns : a->rows) == d->rows &&
                (turn_b ? b->rows : b->columns) == d->columns &&
                (turn_a ? a->rows : a->columns) == (turn_b ? b->columns : b->rows) &&
                a->batch() == d->batch() && b->batch() == d->batch(),
            "the sizes agree");
    require(c == d && d->extent() == (size_t)(d->batch() * d->rows * d->columns),
            "results are dense");
    require((product->compute == CUBLAS_COMPUTE_64F) == (d->type == CUDA_R_64F),
            "the compute type fits");
    *found =
        !(product->set[CUBLASLT_MATMUL_DESC_EPILOGUE] && shim::setting("SHIM_NO_EPILOGUES", 0));
    results->workspaceSize = WORKSPACE_BYTES;
    for (int k = 0; k < 4; k++)
        results->algo.alignments[k] = wishes->set[CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES + k];
    return status_of(!shim::count_call());
}

/* One matrix of `values` as the product sees it, with its columns dense. */
static std::vector<double> arrange(const std::vector<double> &values, const table &t,
                                   int64_t matrix, bool turned) {
    std::vector<double> dense(t.rows * t.columns);
    for (int64_t column = 0; column < t.columns; column++) {
        for (int64_t row = 0; row < t.rows; row++)
            dense[turned ? row * t.columns + column : column * t.rows + row] =
                values[t.offset(matrix, row, column)];
    }
    return dense;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t product, const void *alpha,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                              cublasLtMatrixLayout_t, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    require(workspace_bytes >= WORKSPACE_BYTES, "the algorithm has its workspace");
    shim::count(shim::products);
    shim::count(shim::matrices, d_layout->batch());
    double times = load_real((tarn_dtype)product->type, alpha, 0),
           kept = load_real((tarn_dtype)product->type, beta, 0);
    auto multiply = [=, p = *product, left = *a_layout, right = *b_layout, out = *d_layout,
                     algo = *algorithm] {
        shim::spoil_workspace(workspace, workspace_bytes);
        bool tf32 = p.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
        auto all_a = shim::fetch(left.type, a, left.extent(), algo.alignments[0], tf32);
        auto all_b = shim::fetch(right.type, b, right.extent(), algo.alignments[1], tf32);
        std::vector<double> sums(out.extent()), bias(out.rows);
        int64_t depth = left.rows * left.columns / out.rows, rows = out.rows;
        for (int64_t z = 0; z < out.batch(); z++) {
            auto x = arrange(all_a, left, z, p.set[CUBLASLT_MATMUL_DESC_TRANSA]);
            auto y = arrange(all_b, right, z, p.set[CUBLASLT_MATMUL_DESC_TRANSB]);
            for (int64_t at = 0; at < (int64_t)y.size(); at++)
                shim::add_multiple(&sums[out.offset(z, 0, at / depth)], y[at],
                                   &x[at % depth * rows], rows);
        }
        const void *bias_address;
        memcpy(&bias_address, &p.set[CUBLASLT_MATMUL_DESC_BIAS_POINTER], sizeof bias_address);
        if (p.set[CUBLASLT_MATMUL_DESC_EPILOGUE])
            bias = shim::fetch(out.type, bias_address, rows, 16, false);
        auto old = kept != 0 ? shim::fetch(out.type, c, sums.size(), algo.alignments[2], false)
                             : std::vector<double>(sums.size());
        for (size_t at = 0; at < sums.size(); at++)
            sums[at] = times * sums[at] + kept * old[at] + bias[at % rows];
        shim::deliver(out.type, d, sums, algo.alignments[3]);
    };
    return status_of(!shim::enqueue(stream, multiply));
}
