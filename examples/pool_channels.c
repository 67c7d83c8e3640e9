/* Maxout with <tarn/pool.h>: the larger of each pair of channels, and its gradient. */
#include <stdio.h>
#include <stdlib.h>
#include <tarn/pool.h>

static void check(tarn_status *status) {
    if (status) {
        fprintf(stderr, "%s\n", tarn_status_message(status));
        exit(1);
    }
}

static void print(const char *name, const tarn_value *tensor) {
    printf("%s:", name);
    for (size_t i = 0; i < tarn_tensor_count(tensor); i++)
        printf(" %g", ((const float *)tarn_tensor_data(tensor))[i]);
    printf("\n");
}

int main(void) {
    tarn_pool pool = TARN_POOL_INIT;
    pool.axes = &(tarn_pool_axis){.axis = 1, .kernel = 2, .stride = 2};
    pool.axis_count = 1;

    int64_t in[] = {1, 4, 2}, out[3];
    check(tarn_pool_output_shape(&pool, in, 3, out));
    tarn_value *x, *y, *indices, *dy, *dx;
    check(tarn_tensor_create(TARN_FLOAT32, in, 3, (float[]){1, 8, 2, 7, 6, 3, 5, 4}, &x));
    check(tarn_tensor_create(TARN_FLOAT32, out, 3, NULL, &y));
    check(tarn_tensor_create(TARN_INT64, out, 3, NULL, &indices));
    check(tarn_pool_forward(&pool, x, y, indices));
    print("y", y);

    check(tarn_tensor_create(TARN_FLOAT32, out, 3, (float[]){1, 1, 1, 1}, &dy));
    check(tarn_tensor_create(TARN_FLOAT32, in, 3, NULL, &dx));
    check(tarn_pool_backward(&pool, dy, indices, dx));
    print("dx", dx);

    tarn_value *all[] = {x, y, indices, dy, dx};
    for (int i = 0; i < 5; i++)
        tarn_value_free(all[i]);
    return 0;
}
