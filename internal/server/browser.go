package server

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// refuseWebPages keeps the pages in a browser on this machine away from the API.
// GET counts too: opening the stream takes records, even if the reply is unread.
//
// A page can also point its own name at 127.0.0.1, and is then same-origin. A
// token or a certificate defeats that; without them the name must be loopback's.
func refuseWebPages(r *http.Request, anyName bool) error {
	if fromAnotherOrigin(r) {
		return status.Error(codes.PermissionDenied, "web pages from other origins cannot call this API")
	}
	if !anyName && !onSocket(r) && !isLoopbackName(r.Host) {
		return status.Errorf(codes.PermissionDenied,
			"the Host %.100q is refused; call localhost or 127.0.0.1, or set --api-token-file", r.Host)
	}
	return nil
}

func fromAnotherOrigin(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" {
		return site != "same-origin" && site != "none"
	}
	// Older browsers say it only this way.
	for _, name := range []string{"Origin", "Referer"} {
		if value := r.Header.Get(name); value != "" {
			if from, err := url.Parse(value); err != nil || from.Host != r.Host {
				return true
			}
		}
	}
	return false
}

// isLoopbackName accepts only names to which browsers send Sec-Fetch-Site. That
// rules out 0.0.0.0 and IPv4 in IPv6 form, although both reach loopback.
func isLoopbackName(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, _ := netip.ParseAddr(host)
	return host == "" || strings.EqualFold(host, "localhost") || address.IsLoopback() && !address.Is4In6()
}
