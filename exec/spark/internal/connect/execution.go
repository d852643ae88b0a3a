package connect

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// Execution is a running query. It outlives its connection: the server keeps the responses that it sent last, and a new
// stream takes up after the last one that was received. The query itself has an id, which the server runs only once.
type Execution struct {
	session *Session
	ctx     context.Context
	id      string
	plan    object

	stream   grpc.ClientStream // nil when a new one is needed
	sent     bool              // whether the server may have the plan
	lastID   string            // of the last response
	rows     int64
	complete bool
	// shuffled is by the id of Spark's operator, since a reused exchange is reported wherever it occurs.
	shuffled map[int64]int64
}

func (s *Session) execute(ctx context.Context, plan object) (*Execution, error) {
	e := &Execution{session: s, ctx: ctx, id: uuid.NewString(), plan: plan, shuffled: map[int64]int64{}}
	retry := s.retrier()
	for {
		if err := e.attach(); err == nil {
			return e, nil
		} else if !retry.again(ctx, err) {
			return nil, s.explain(ctx, err)
		}
	}
}

// attach opens a stream, which starts the query or else goes on with it.
func (e *Execution) attach() error {
	method, body := "ReattachExecute", object{"operation_id": e.id}
	if !e.sent {
		method, body["plan"], body["request_options"] = "ExecutePlan", e.plan, []object{{"reattach_options": object{"reattachable": true}}}
	} else if e.lastID != "" {
		body["last_response_id"] = e.lastID
	}
	request, err := e.session.request(method, body)
	if err != nil {
		return err
	}
	ctx := metadata.AppendToOutgoingContext(e.ctx, e.session.headers...)
	stream, err := e.session.conn.NewStream(ctx, &grpc.StreamDesc{ServerStreams: true}, service+method)
	if err != nil {
		return err
	}
	// A send that meets the stream's end leaves the reason for the first read.
	if err := stream.SendMsg(request); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	e.stream, e.sent = stream, true
	return stream.CloseSend()
}

// receive reads the next response, over as many streams as that takes.
func (e *Execution) receive(response proto.Message) error {
	retry := e.session.retrier()
	for {
		var err error
		if e.stream == nil {
			err = e.attach()
		}
		began := time.Now()
		if err == nil {
			if err = e.stream.RecvMsg(response); err == nil {
				return nil
			}
		}
		if e.stream = nil; errors.Is(err, io.EOF) && time.Since(began) > longestWait || time.Since(began) > max(retry.patience, longestWait) {
			retry = e.session.retrier() // a stream that lasted is progress, even if the query was silent
		}
		var again bool
		switch message := status.Convert(err).Message(); {
		case errors.Is(err, io.EOF): // the server ends every stream after two minutes or so
			again, err = retry.pause(e.ctx, 0), status.Error(codes.Unavailable, "it ends every stream before the result is complete")
		case strings.Contains(message, "INVALID_HANDLE.OPERATION_NOT_FOUND") && e.lastID == "": // the plan never arrived
			again, e.sent = retry.pause(e.ctx, 0), false
		case strings.Contains(message, "INVALID_HANDLE.OPERATION_ALREADY_EXISTS"): // or it did, late
			again = retry.pause(e.ctx, 0)
		default:
			again = retry.again(e.ctx, err)
		}
		if !again {
			return e.session.explain(e.ctx, err)
		}
	}
}

// Next returns the next part of the result as an Arrow IPC stream of its own, or io.EOF once the server has said that there is no more.
func (e *Execution) Next() ([]byte, error) {
	for !e.complete {
		message, err := NewMessage("ExecutePlanResponse")
		if err != nil {
			return nil, err
		}
		if err := e.receive(message); err != nil {
			return nil, err
		}
		response := message.ProtoReflect()
		e.lastID = field(response, "response_id").String()
		e.noteMetrics(field(response, "metrics", "metrics").List())
		if e.complete = has(response, "result_complete"); e.complete {
			e.release()
		}
		batch := field(response, "arrow_batch").Message()
		if start := field(batch, "start_offset").Int(); has(batch, "start_offset") && start != e.rows {
			return nil, fmt.Errorf("after %d rows, Spark sent a batch that starts at row %d", e.rows, start)
		}
		e.rows += field(batch, "row_count").Int()
		if data := field(batch, "data").Bytes(); len(data) > 0 {
			return data, nil
		}
	}
	return nil, io.EOF
}

// release frees the responses that the server still keeps. It bounds them itself while the query runs,
// and frees them with the session if this fails.
func (e *Execution) release() {
	_, _ = e.session.callWith(e.ctx, retrier{}, "ReleaseExecute", object{"operation_id": e.id, "release_all": object{}})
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

func has(m protoreflect.Message, name protoreflect.Name) bool {
	return m.Has(m.Descriptor().Fields().ByName(name))
}
