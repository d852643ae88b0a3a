package connect

import (
	"context"
	"math/rand/v2"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

const (
	firstWait   = 50 * time.Millisecond
	longestWait = 5 * time.Second
	// briefPatience is for a server that has never answered, which is most often a wrong address, and for saying goodbye.
	briefPatience = time.Second
)

// retrier paces the attempts at one request, for as long as none of them makes progress.
type retrier struct {
	patience time.Duration
	since    time.Time // of the first failure
	wait     time.Duration
}

// again waits, and reports whether the request should be sent once more. The errors that are transient are those of Spark's own clients.
func (r *retrier) again(ctx context.Context, err error) bool {
	st := status.Convert(err)
	transient := st.Code() == codes.Unavailable || st.Code() == codes.Internal && strings.Contains(st.Message(), "INVALID_CURSOR.DISCONNECTED")
	var asked time.Duration
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			transient, asked = true, info.GetRetryDelay().AsDuration()
		}
	}
	return transient && r.pause(ctx, asked)
}

func (r *retrier) pause(ctx context.Context, least time.Duration) bool {
	if r.wait == 0 {
		r.since = time.Now()
	}
	r.wait = min(max(2*r.wait, firstWait), longestWait)
	wait := max(r.wait+rand.N(r.wait/4), least)
	if time.Since(r.since)+wait > r.patience {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(wait):
		return true
	}
}
