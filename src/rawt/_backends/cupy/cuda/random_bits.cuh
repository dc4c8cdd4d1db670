// Threefry-2x32 with 20 rounds, as ops/random/_threefry.py defines it.

namespace random_bits {

// The first word is the lower half of the result.
__device__ inline unsigned long long threefry(
    unsigned key0, unsigned key1, unsigned low, unsigned high
) {
    const unsigned schedule[] = {key0, key1, key0 ^ key1 ^ 0x1BD11BDAu};
    const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
    unsigned first = low + key0, second = high + key1;
#pragma unroll
    for (int group = 1; group <= 5; group++) {
#pragma unroll
        for (int round = 0; round < 4; round++) {
            const int bits = rotations[(group - 1) % 2][round];
            first += second;
            second = (second << bits | second >> (32 - bits)) ^ first;
        }
        first += schedule[group % 3];
        second += schedule[(group + 1) % 3] + group;
    }
    return (unsigned long long)second << 32 | first;
}

}  // namespace random_bits
