// The soak preloads this into a sidecar. Whoever connects to the socket HEAP_PROBE is told
// how many bytes malloc has handed out, and how many of those are mappings of their own.

#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int listener;

static void *serve(void *unused) {
	for (;;) {
		int caller = accept(listener, NULL, NULL);
		struct mallinfo2 heap = mallinfo2();
		dprintf(caller, "malloc_in_use %zu\nmalloc_mapped %zu\n", heap.uordblks + heap.hblkhd, heap.hblkhd);
		close(caller);
	}
	return unused;
}

__attribute__((constructor)) static void start(void) {
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	snprintf(address.sun_path, sizeof address.sun_path, "%s", getenv("HEAP_PROBE"));
	listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(listener, (struct sockaddr *)&address, sizeof address) != 0 || listen(listener, 1) != 0) {
		perror("HEAP_PROBE");
		exit(1);
	}
	// Signals are for the sidecar's own threads.
	sigset_t all, before;
	pthread_t thread;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_create(&thread, NULL, serve, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
