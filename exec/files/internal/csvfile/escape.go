package csvfile

import "golang.org/x/text/transform"

// unescaper respells a quote that follows an escape character in a quoted cell, as Spark writes it, as the two quotes that encoding/csv reads.
type unescaper struct {
	transform.NopResetter
	escape   byte
	inQuotes bool
}

func (u *unescaper) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if len(dst)-written < 2 {
			return written, read, transform.ErrShortDst
		}
		c := src[read]
		switch escaping := u.inQuotes && c == u.escape; {
		case c == '"':
			u.inQuotes = !u.inQuotes
		case escaping && read+1 == len(src) && !atEOF:
			return written, read, transform.ErrShortSrc
		case escaping && read+1 < len(src) && src[read+1] == '"':
			dst[written], c = '"', '"'
			written, read = written+1, read+1
		case escaping && read+1 < len(src) && src[read+1] == u.escape:
			read++
		}
		dst[written] = c
		written++
	}
	return written, read, nil
}
