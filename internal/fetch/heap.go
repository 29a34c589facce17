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

// trimHeap gives the C heap's free pages back. glibc keeps those that lie between
// live blocks, and each new set of clients would leave more of them.
func trimHeap() { C.trim_heap() }
