package token

// The language's keywords by where they stand, for suggestions and completion.
var (
	Statements = []string{"table", "let", "set", "select", "with", "scan", "substrait", "explain", "analyze", "advise", "relate", "export"}
	Clauses    = []string{"from", "values", "partitioned", "sorted", "rows", "with", "unique", "replicated", "statistics", "splits"}
	Layouts    = []string{"range", "hash", "bucket", "round_robin", "single"}
	Stages     = []string{
		"filter", "project", "join", "aggregate", "distinct", "window", "union", "intersect", "except", "unnest", "sort", "limit", "repartition", "write",
		"inner", "left", "right", "full", "semi", "anti", "cross",
	}
	Connectives = []string{
		"and", "as", "asc", "between", "by", "desc", "first", "into", "last", "like", "nulls", "offset", "on", "or",
		"order", "overwrite", "partition", "splits", "to",
	}
	// SQLReserved are not names within SQL, unless they are quoted.
	SQLReserved = []string{"except", "from", "group", "having", "intersect", "join", "limit", "order", "select", "union", "where"}
	// SQLConnectives may follow an expression or a table in SQL, so they are aliases only after "as".
	SQLConnectives = []string{
		"anti", "cross", "fetch", "full", "inner", "left", "natural", "offset", "outer", "qualify", "right", "semi", "using", "window", "with",
	}
	Types = []string{
		"bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float32", "float64",
		"decimal", "string", "binary", "date", "timestamp", "interval", "list", "struct", "map",
	}
)
