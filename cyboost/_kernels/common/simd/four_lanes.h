/* The types and the orders of lanes in a vector of 128 bits. */

#define LANES 4
#include "types.h"

#define EVEN_LANES 0, 2, 4, 6
#define ODD_LANES 1, 3, 5, 7
#define LOW_TWICE 0, 0, 1, 1
#define HIGH_TWICE 2, 2, 3, 3
#define FAR_LANES 0, 1, 2, 3
#define NEAR_LANES 2, 3, 0, 1
#define NEXT_LANES 1, 0, 3, 2

#define first_halves even_lanes
#define second_halves odd_lanes
#define pair_places lane_numbers
