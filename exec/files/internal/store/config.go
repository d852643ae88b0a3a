package store

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"
)

// Credentials says where the keys for S3 come from.
type Credentials string

// Only Instance contacts anything but S3 itself.
const (
	Environment Credentials = "environment"
	Instance    Credentials = "instance"
	Anonymous   Credentials = "anonymous"
)

// ErrNoKeys is the error of a store that would take its keys from an environment that has none.
var ErrNoKeys = errors.New("there are no keys for S3; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, " +
	"or set s3_credentials to 'instance' or 'anonymous'")

// readProfile returns the settings of the chosen profile, from both of the files that the AWS tools share.
func readProfile() (map[string]string, error) {
	home, _ := os.UserHomeDir() // without one, only the files that variables name are found
	name := cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"), "default")
	inConfig := []string{"profile " + name}
	if name == "default" {
		inConfig = append(inConfig, name)
	}
	settings, found := map[string]string{}, name == "default"
	for _, source := range []struct {
		variable, file string
		sections       []string
	}{{"AWS_CONFIG_FILE", "config", inConfig}, {"AWS_SHARED_CREDENTIALS_FILE", "credentials", []string{name}}} {
		path := cmp.Or(os.Getenv(source.variable), filepath.Join(home, ".aws", source.file))
		file, err := ini.LoadSources(ini.LoadOptions{Loose: true, AllowNestedValues: true, SpaceBeforeInlineComment: true}, path)
		if err != nil {
			// The parser's error quotes the line, which may hold a key.
			return nil, fmt.Errorf("%s cannot be read as a file of AWS profiles", path)
		}
		for _, title := range source.sections {
			if section, err := file.GetSection(title); err == nil {
				found = true
				for _, key := range section.Keys() {
					settings[strings.ToLower(key.Name())] = key.Value()
				}
			}
		}
	}
	if !found {
		return nil, fmt.Errorf("there is no AWS profile %q", name)
	}
	return settings, nil
}

func keysFrom(source Credentials, profile map[string]string) (*credentials.Credentials, error) {
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	switch {
	case source == Anonymous:
		return credentials.NewStatic("", "", "", credentials.SignatureAnonymous), nil
	case source == Instance:
		return credentials.NewIAM(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")), nil
	case source != Environment && source != "":
		return nil, fmt.Errorf("the credentials for S3 are %q; expected %s, %s or %s", source, Environment, Instance, Anonymous)
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), nil
	case id != "" || secret != "":
		return nil, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is set")
	}
	for _, indirect := range []string{"role_arn", "sso_session", "sso_start_url", "credential_process"} {
		if profile[indirect] != "" {
			return nil, fmt.Errorf("the AWS profile has %s, which is not supported; put its keys in the environment: aws configure export-credentials --format env", indirect)
		}
	}
	if id, secret = profile["aws_access_key_id"], profile["aws_secret_access_key"]; id == "" || secret == "" {
		return nil, ErrNoKeys
	}
	return credentials.NewStaticV4(id, secret, profile["aws_session_token"]), nil
}

// connect reads the configuration. It sends nothing.
func connect(source Credentials) (*client, error) {
	profile, err := readProfile()
	if err != nil {
		return nil, err
	}
	keys, err := keysFrom(source, profile)
	if err != nil {
		return nil, err
	}
	options := &minio.Options{
		Creds: keys, Transport: http.DefaultTransport, MaxRetries: 1, // client.retry also covers a body that is cut short
		Region: cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"]),
	}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		transport := standard.Clone()
		transport.MaxIdleConnsPerHost, transport.DisableCompression, transport.ResponseHeaderTimeout = maxRequests, true, attemptTimeout
		options.Transport = transport
	}
	address := cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"])
	if address != "" {
		options.Region = cmp.Or(options.Region, "us-east-1") // AWS itself is asked for a bucket's region
	}
	endpoint, err := url.Parse(cmp.Or(address, "https://s3.amazonaws.com"))
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the endpoint for S3 is not of the form http://HOST:PORT or https://HOST:PORT")
	}
	options.Secure = endpoint.Scheme == "https"
	core, err := minio.NewCore(endpoint.Host, options)
	if err != nil {
		return nil, fmt.Errorf("the endpoint for S3: %w", err)
	}
	secrets := []string{os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"), profile["aws_secret_access_key"], profile["aws_session_token"]}
	return &client{core: core, secrets: secrets, requests: make(chan struct{}, maxRequests)}, nil
}
