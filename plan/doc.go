// Package plan is the query plan: typed expressions, logical and physical nodes, and table metadata.
//
// A logical plan says which rows are wanted. A physical plan also says where they are: each of its nodes
// works on one partition at a time, and only an [Exchange] moves rows between partitions.
//
//	both levels   Scan, Empty, Filter, Project, Limit, Window, Union, Write
//	logical       Join, Aggregate, Sort, Repartition
//	physical      HashJoin, HashAggregate, PartitionSort, PartitionLimit, GroupLimit, Exchange,
//	              SendFilter, ApplyFilter, Shared
//
// Nodes and expressions are immutable and built by validating constructors, so a rewrite shares what it does
// not touch. Slices returned by their methods must not be changed. A [*Column] is its own identity:
// rewrites never renumber, and two scans of one table have different columns.
package plan
