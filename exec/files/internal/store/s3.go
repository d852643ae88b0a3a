package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	maxRequests    = 64
	maxAttempts    = 6
	firstBackoff   = 50 * time.Millisecond
	attemptTimeout = 2 * time.Minute
)

type client struct {
	core     *minio.Core
	secrets  []string      // to keep out of errors, should a server repeat them
	requests chan struct{} // holds a token for each read under way
}

func split(path string) (bucket, key string, err error) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(path, scheme), "/")
	if strings.ContainsAny(bucket, ":@") {
		return "", "", errors.New("a URL must not hold keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	return bucket, key, nil
}

// refusal is an error that another attempt would only repeat.
type refusal struct {
	error
	kind error // nil, fs.ErrNotExist or fs.ErrPermission
}

func (r refusal) Unwrap() error { return r.kind }

// explain rewords the client's error, and tells the lasting from the passing.
func (c *client) explain(err error) error {
	response, answered := errors.AsType[minio.ErrorResponse](err)
	text := err.Error()
	if answered {
		text = fmt.Sprintf("S3 answered %d %s: %s", response.StatusCode, response.Code, strings.TrimSuffix(text, "."))
	}
	for _, secret := range c.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	err = errors.New(text)
	switch status := response.StatusCode; {
	case status == http.StatusPreconditionFailed:
		return refusal{errChanged, nil}
	case status == http.StatusNotFound && response.Code != minio.NoSuchBucket:
		return refusal{err, fs.ErrNotExist}
	case status == http.StatusForbidden:
		return refusal{err, fs.ErrPermission}
	case status >= 300 && status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests && response.Code != "RequestTimeout":
		return refusal{err, nil}
	}
	return err
}

// retry repeats an attempt on one object, after longer and longer pauses. One that made progress starts the count again.
func (c *client) retry(ctx context.Context, path string, attempt func(bucket, key string) (progress bool, err error)) error {
	bucket, key, err := split(path)
	if err != nil {
		return err
	}
	for failures := 1; ; failures++ {
		progress, err := attempt(bucket, key)
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		if _, final := errors.AsType[refusal](err); !final {
			err = c.explain(err)
		}
		switch _, final := errors.AsType[refusal](err); {
		case final:
			return err
		case progress:
			failures = 0
			continue
		case failures == maxAttempts:
			return fmt.Errorf("%w (tried %d times)", err, maxAttempts)
		}
		pause := firstBackoff << (failures - 1)
		select {
		case <-time.After(pause/2 + rand.N(pause)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *client) stat(ctx context.Context, path string) (o Object, err error) {
	err = c.retry(ctx, path, func(bucket, key string) (bool, error) {
		if key == "" || strings.HasSuffix(key, "/") {
			return false, refusal{errors.New("it is a folder"), fs.ErrNotExist}
		}
		info, err := c.core.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		o = Object{Path: path, Size: info.Size, etag: info.ETag}
		return false, err
	})
	return o, err
}

// list starts again if a page fails, and passes over what it has already shown.
func (c *client) list(ctx context.Context, prefix string, recursive bool, visit func(Object) bool) error {
	shown := map[string]bool{}
	return c.retry(ctx, prefix, func(bucket, key string) (progress bool, _ error) {
		for info := range c.core.ListObjectsIter(ctx, bucket, minio.ListObjectsOptions{Prefix: key, Recursive: recursive}) {
			if info.Err != nil {
				return progress, info.Err
			}
			if shown[info.Key] || !strings.HasPrefix(info.Key, key) {
				continue
			}
			shown[info.Key], progress = true, true
			if !visit(Object{Path: scheme + bucket + "/" + info.Key, Size: info.Size, etag: info.ETag}) {
				break
			}
		}
		return progress, nil
	})
}

// get makes one request, and hands its answer to read.
func (c *client) get(ctx context.Context, bucket, key string, options minio.GetObjectOptions, read func(io.Reader, minio.ObjectInfo, http.Header) error) error {
	select {
	case c.requests <- struct{}{}:
		defer func() { <-c.requests }()
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	body, info, header, err := c.core.GetObject(ctx, bucket, key, options)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }() // it was only read
	return read(body, info, header)
}

func (c *client) readAll(ctx context.Context, path string) (data []byte, err error) {
	err = c.retry(ctx, path, func(bucket, key string) (bool, error) {
		return false, c.get(ctx, bucket, key, minio.GetObjectOptions{}, func(body io.Reader, _ minio.ObjectInfo, _ http.Header) (err error) {
			if data, err = io.ReadAll(body); err != nil {
				return fmt.Errorf("the answer was cut short: %w", err)
			}
			return nil
		})
	})
	return data, err
}

// readAt fills p from one version of an object. After a short answer it asks for the rest.
func (c *client) readAt(ctx context.Context, o Object, p []byte, offset int64) error {
	err := c.retry(ctx, o.Path, func(bucket, key string) (bool, error) {
		var options minio.GetObjectOptions
		if err := options.SetRange(offset, offset+int64(len(p))-1); err != nil {
			return false, refusal{err, nil}
		}
		if o.etag != "" {
			options.Set("If-Match", `"`+o.etag+`"`)
		}
		n := 0
		err := c.get(ctx, bucket, key, options, func(body io.Reader, info minio.ObjectInfo, header http.Header) (err error) {
			// Without a range, the answer is the whole object.
			first, last, size := int64(0), int64(0), info.Size
			if span := header.Get("Content-Range"); span != "" {
				if _, err := fmt.Sscanf(span, "bytes %d-%d/%d", &first, &last, &size); err != nil {
					return fmt.Errorf("S3 answered with the range %.60q", span)
				}
			}
			switch {
			case o.etag != "" && cmp.Or(info.ETag, o.etag) != o.etag:
				return refusal{errChanged, nil}
			case size != o.Size:
				return refusal{o.errSize(size), nil}
			case first != offset:
				return fmt.Errorf("S3 answered from byte %d, not from byte %d", first, offset)
			}
			if n, err = io.ReadFull(body, p); err != nil {
				return fmt.Errorf("the answer was cut short at byte %d: %w", offset+int64(n), err)
			}
			return nil
		})
		p, offset = p[n:], offset+int64(n)
		return n > 0, err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return o.errGone()
	}
	return err
}
