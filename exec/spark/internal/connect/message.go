package connect

import (
	"encoding/json"

	// Spark's Go client keeps its generated messages internal. Linking it registers them by name.
	_ "github.com/apache/spark-connect-go/spark/client/base"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

// object is a message of Spark's protocol in its JSON form.
type object map[string]any

// NewMessage returns an empty message of Spark's protocol, such as ExecutePlanRequest.
func NewMessage(name string) (proto.Message, error) {
	t, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("spark.connect." + name))
	if err != nil {
		return nil, err
	}
	return t.New().Interface(), nil
}

func (o object) message(name string) (proto.Message, error) {
	m, err := NewMessage(name)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	return m, protojson.Unmarshal(text, m)
}

// field follows a path of field names. An unset message on the way reads as an empty one.
func field(m protoreflect.Message, path ...protoreflect.Name) protoreflect.Value {
	v := protoreflect.ValueOfMessage(m)
	for _, name := range path {
		v = v.Message().Get(v.Message().Descriptor().Fields().ByName(name))
	}
	return v
}

// Relation is a source of rows on the server.
type Relation struct{ body object }

// SQL is the result of a query.
func SQL(query string) Relation { return Relation{object{"sql": object{"query": query}}} }

// Parquet is the rows of files, folders or Hadoop globs. With no schema, Spark infers one.
func Parquet(paths []string, schema string) Relation {
	// Looking through folders, rather than discovering partitions, keeps a folder named k=1 from overriding column k.
	source := object{"format": "parquet", "paths": paths, "options": object{"recursiveFileLookup": "true"}}
	if schema != "" {
		source["schema"] = schema
	}
	return Relation{object{"read": object{"data_source": source}}}
}

// Rows is the rows of an Arrow IPC stream.
func Rows(stream []byte) Relation { return Relation{object{"local_relation": object{"data": stream}}} }

// Select computes expressions of SQL. Unlike a query of a view, it can see the _metadata of files.
func (r Relation) Select(items ...string) Relation {
	expressions := make([]object, len(items))
	for i, item := range items {
		expressions[i] = object{"expression_string": object{"expression": item}}
	}
	return Relation{object{"project": object{"input": r.body, "expressions": expressions}}}
}
