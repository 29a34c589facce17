package connect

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

// TrimHeap gives the C heap's free pages back, after a client has closed or a topic has been
// read through. glibc keeps those that lie between live blocks.
func TrimHeap() { C.trim_heap() }
