package backup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// requestError is a failed request to S3, told without the SDK's request IDs and retry counts.
type requestError struct {
	text  string
	cause error
}

func (e *requestError) Error() string { return e.text }
func (e *requestError) Unwrap() error { return e.cause }

// failure returns nil if err is nil.
func failure(verb, address string, err error) error {
	if err == nil {
		return nil
	}
	return &requestError{fmt.Sprintf("cannot %s %s: %s", verb, address, explain(err)), err}
}

func explain(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		code, message := refusal.ErrorCode(), strings.TrimSuffix(refusal.ErrorMessage(), ".")
		switch {
		case code == "NoSuchBucket":
			return "the bucket does not exist"
		case strings.HasPrefix(code, "KMS."):
			return fmt.Sprintf("%s (%s); the bucket's KMS key must be enabled and in the bucket's region", message, code)
		case code == "AccessDenied":
			return fmt.Sprintf("%s (%s); check the bucket's policy, and that backups.kmsKeyArn names its KMS key if it has one", message, code)
		case message == "" || message == code:
			if answer := response(err); answer != nil {
				return "S3 answered " + answer.Status
			}
			return code
		}
		return fmt.Sprintf("%s (%s)", message, code)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "S3 did not answer in time"
	}
	if errors.Is(err, context.Canceled) {
		return "the request was canceled"
	}
	if unsent, ok := errors.AsType[*url.Error](err); ok {
		return unsent.Err.Error()
	}
	if answer := response(err); answer != nil {
		return fmt.Sprintf("the answer (%s) cannot be read", answer.Status)
	}
	if operation, ok := errors.AsType[*smithy.OperationError](err); ok {
		return operation.Err.Error()
	}
	return err.Error()
}

// response returns the answer that caused an error, or nil if none came.
func response(err error) *http.Response {
	if failed, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failed.Response != nil && failed.Response.Response != nil && failed.HTTPStatusCode() != 0 {
		return failed.Response.Response
	}
	return nil
}

// nameTaken says whether an upload failed because another one has, or is about to have, the same key.
func nameTaken(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && (refusal.ErrorCode() == "PreconditionFailed" || refusal.ErrorCode() == "ConditionalRequestConflict")
}

// exists says whether an upload failed because an object has the same key.
func exists(err error) bool {
	refusal, ok := errors.AsType[smithy.APIError](err)
	return ok && refusal.ErrorCode() == "PreconditionFailed"
}
