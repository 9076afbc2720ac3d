package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/etl-run/etl/internal/config"
)

const (
	concurrentParts = 8
	requestTries    = 5
)

// OpenS3 returns the S3 service of a connection, whose name may be empty. What
// that leaves open comes from Hadoop's s3a keys, and then from AWS's variables and files.
func OpenS3(ctx context.Context, project *config.Config, name string) (*S3, error) {
	settings, err := project.Server(name, "s3", "region", "pathStyle", "sessionToken", "profile", "credentials", "caFile")
	if err != nil {
		return nil, err
	}
	s := &s3Settings{Server: settings, project: project, unnamed: name == ""}
	options, endpoint, err := s.options(ctx)
	if err = cmp.Or(s.err, err); err != nil {
		return nil, fmt.Errorf("connecting to S3: %w", err)
	}
	transport, err := minio.DefaultTransport(options.Secure)
	if err != nil {
		return nil, err
	}
	transport.DialContext, transport.MaxIdleConnsPerHost = dial, concurrentParts*concurrentParts
	if transport.TLSClientConfig, err = trusting(project, cmp.Or(s.Text("caFile"), os.Getenv("AWS_CA_BUNDLE"))); err != nil {
		return nil, err
	}
	options.Transport = transport
	core, err := minio.NewCore(endpoint, options)
	if err != nil {
		return nil, fmt.Errorf("connecting to S3: %w", err)
	}
	return &S3{core: core, transport: transport}, nil
}

type s3Settings struct {
	config.Server
	project *config.Config
	unnamed bool
	// err is the first failure of hadoop.
	err error
}

// hadoop returns a setting that a SharpETL project gives Spark.
func (s *s3Settings) hadoop(key string) string {
	if !s.unnamed {
		return ""
	}
	value, _, err := s.project.Get("spark.hadoop.fs.s3a." + key)
	s.err = cmp.Or(s.err, err)
	return strings.TrimSpace(value.Reveal())
}

// profileKey returns a setting from AWS's config file.
func (s *s3Settings) profileKey(key string) string {
	home, _ := os.UserHomeDir()
	file, err := ini.Load(cmp.Or(os.Getenv("AWS_CONFIG_FILE"), filepath.Join(home, ".aws", "config")))
	if err != nil {
		return ""
	}
	profile := cmp.Or(s.Text("profile"), os.Getenv("AWS_PROFILE"), "default")
	if profile != "default" {
		profile = "profile " + profile
	}
	return file.Section(profile).Key(key).String()
}

func (s *s3Settings) options(ctx context.Context) (_ *minio.Options, endpoint string, err error) {
	endpoint = cmp.Or(s.URL.String(), s.hadoop("endpoint"), os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), s.profileKey("endpoint_url"), "s3.amazonaws.com")
	if !strings.Contains(endpoint, "://") {
		endpoint = "https://" + endpoint
	}
	address, err := url.Parse(endpoint)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || strings.Trim(address.Path, "/") != "" {
		return nil, "", errors.New("the endpoint has to be like https://host:port, without a bucket or path")
	}
	options := &minio.Options{
		Secure: address.Scheme == "https", MaxRetries: requestTries,
		Region: cmp.Or(s.Text("region"), s.hadoop("endpoint.region"), os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), s.profileKey("region")),
	}
	if style := cmp.Or(s.Text("pathStyle"), s.hadoop("path.style.access")); style != "" {
		byPath, err := strconv.ParseBool(style)
		if err != nil {
			return nil, "", fmt.Errorf("%spathStyle is neither true nor false", s.Prefix)
		}
		if options.BucketLookup = minio.BucketLookupDNS; byPath {
			options.BucketLookup = minio.BucketLookupPath
		}
	}
	options.Creds, err = s.credentials(ctx)
	return options, address.Host, err
}

func (s *s3Settings) credentials(ctx context.Context) (*credentials.Credentials, error) {
	source, profile := s.Text("credentials"), s.Text("profile")
	switch {
	case source == "anonymous":
		return credentials.NewStaticV4("", "", ""), nil
	case source == "instance":
		return credentials.NewIAM(""), nil
	case source != "":
		return nil, fmt.Errorf("%scredentials is either instance or anonymous", s.Prefix)
	case s.User != "" || s.Password.IsSet():
		return static(s.User, s.Password.Reveal(), s.Text("sessionToken"))
	case profile != "":
	case s.hadoop("access.key") != "":
		return static(s.hadoop("access.key"), s.hadoop("secret.key"), s.hadoop("session.token"))
	case os.Getenv("AWS_ACCESS_KEY_ID") != "":
		return static(os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"), os.Getenv("AWS_SESSION_TOKEN"))
	case os.Getenv("AWS_WEB_IDENTITY_TOKEN_FILE") != "":
		return credentials.NewIAM(""), nil // With that variable it asks STS, and no metadata address.
	}
	fromFiles := credentials.NewFileAWSCredentials("", profile)
	value, err := fromFiles.GetWithContext(&credentials.CredContext{Context: ctx})
	if err == nil && value.AccessKeyID != "" {
		return fromFiles, nil
	}
	if profile = cmp.Or(profile, os.Getenv("AWS_PROFILE")); profile != "" {
		// The library's error may quote a line of the file.
		return nil, fmt.Errorf("the AWS profile %q gives no credentials; it needs keys, a credential_process or a current SSO login", profile)
	}
	return nil, fmt.Errorf("there are no credentials; set %[1]suser and %[1]spassword, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "+
		"or AWS_PROFILE, or for the role of this machine or container %[1]scredentials=instance", s.Prefix)
}

func static(id, key, token string) (*credentials.Credentials, error) {
	if id == "" || key == "" {
		return nil, errors.New("an access key needs both its ID and its secret")
	}
	return credentials.NewStaticV4(id, key, token), nil
}
