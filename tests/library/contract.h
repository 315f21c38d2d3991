/* Tests of what rowsort.h promises besides the order: refusals, struct growth, limits and queries. */
#ifndef ROWSORT_TESTS_CONTRACT_H
#define ROWSORT_TESTS_CONTRACT_H

#include "device.h"

/* Prints each failure, and returns how many there were. */
size_t test_contract(const test_device *device);

#endif
