package fetch

/*
#include <stdlib.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

static void trim_heap(void) {
#ifdef __GLIBC__
	malloc_trim(0);
#endif
}
*/
import "C"

// TrimHeap gives the C heap's free pages back, once clients have closed. glibc keeps those
// that lie between live blocks, and each new set of clients would leave more of them.
func TrimHeap() { C.trim_heap() }
