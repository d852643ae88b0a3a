// Package hash computes Spark's Murmur3 and XXH64 hashes of Arrow arrays.
package hash
