package connect

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Execution is a running query.
type Execution struct {
	session *Session
	ctx     context.Context
	stream  grpc.ClientStream
	// shuffled is by the id of Spark's operator, since a reused exchange is reported wherever it occurs.
	shuffled map[int64]int64
}

func (s *Session) execute(ctx context.Context, plan object) (*Execution, error) {
	request, err := s.request("ExecutePlan", object{"plan": plan})
	if err != nil {
		return nil, err
	}
	stream, err := s.conn.NewStream(metadata.AppendToOutgoingContext(ctx, s.headers...), &grpc.StreamDesc{ServerStreams: true}, service+"ExecutePlan")
	if err != nil {
		return nil, s.explain(ctx, err)
	}
	// A send that meets the stream's end leaves the reason for the first read.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return nil, s.explain(ctx, err)
	}
	return &Execution{session: s, ctx: ctx, stream: stream, shuffled: map[int64]int64{}}, stream.CloseSend()
}

// Next returns the next part of the result as an Arrow IPC stream of its own, or io.EOF.
func (e *Execution) Next() ([]byte, error) {
	for {
		response, err := NewMessage("ExecutePlanResponse")
		if err != nil {
			return nil, err
		}
		if err := e.stream.RecvMsg(response); errors.Is(err, io.EOF) {
			return nil, io.EOF
		} else if err != nil {
			return nil, e.session.explain(e.ctx, err)
		}
		e.noteMetrics(field(response.ProtoReflect(), "metrics", "metrics").List())
		if data := field(response.ProtoReflect(), "arrow_batch", "data").Bytes(); len(data) > 0 {
			return data, nil
		}
	}
}

func (e *Execution) noteMetrics(operators protoreflect.List) {
	for i := range operators.Len() {
		operator := operators.Get(i).Message()
		written := field(operator, "execution_metrics").Map().Get(protoreflect.ValueOfString("shuffleBytesWritten").MapKey())
		if written.IsValid() && field(operator, "name").String() != "ReusedExchange" {
			e.shuffled[field(operator, "plan_id").Int()] = field(written.Message(), "value").Int()
		}
	}
}

// ShuffleBytes returns how many bytes the query's shuffles wrote. Spark reports them after the last row.
func (e *Execution) ShuffleBytes() int64 {
	var total int64
	for _, bytes := range e.shuffled {
		total += bytes
	}
	return total
}
