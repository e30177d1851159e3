package inputs

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// MaxEntries limits every list and map in the arguments. It is also the most nodes that Kubernetes supports.
const MaxEntries = 5000

// Reader reads the arguments of one component and collects what is wrong with them.
// Its methods block until the argument has resolved.
type Reader struct {
	ctx      *pulumi.Context
	subject  string
	mistakes []Mistake
	// recorded holds the paths and values of the mistakes, without their messages.
	recorded map[Mistake]bool
	failed   map[string]bool
	// unread holds the paths that Decode could not fill.
	unread map[string]bool
	// ignored holds the paths that Prepare clears.
	ignored []string
	// upstream is the failure of an output that an argument came from.
	upstream error
	// Warnings are remarks that do not stop a deployment.
	Warnings []string
}

// NewReader returns a Reader whose error starts with subject, such as `EtcdTier "main"`.
func NewReader(ctx *pulumi.Context, subject string) *Reader {
	return &Reader{ctx: ctx, subject: subject, recorded: map[Mistake]bool{}, failed: map[string]bool{}, unread: map[string]bool{}}
}

// Ignore makes Prepare clear the arguments at these paths and not require them, for a caller that supplies their values itself.
func (r *Reader) Ignore(paths ...string) { r.ignored = append(r.ignored, paths...) }

// Fail records a mistake. The message says what is wrong and then how to fix it, and follows the
// value in a sentence: `is not a zone; use one of ...`. A nil value is left out.
// Only the first mistake with a path and value is kept, since the later ones follow from it.
func (r *Reader) Fail(path string, value any, format string, args ...any) {
	r.record(Mistake{path, show(value), fmt.Sprintf(format, args...)})
}

func (r *Reader) record(m Mistake) {
	head := Mistake{Path: m.Path, Value: m.Value}
	if !r.recorded[head] && !r.followsFromUnread(m.Path) {
		r.mistakes = append(r.mistakes, m)
	}
	r.recorded[head], r.failed[m.Path] = true, true
}

func (r *Reader) followsFromUnread(path string) bool {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if r.unread[path[:end]] {
			return true
		}
	}
	return false
}

// Adopt takes over the mistakes in another Reader's error, each at the path that rename gives.
func (r *Reader) Adopt(err error, rename func(path string) string) {
	mistakes, ok := errors.AsType[*Mistakes](err)
	if !ok {
		r.upstream = errors.Join(r.upstream, err)
		return
	}
	for _, m := range mistakes.List {
		m.Path = rename(m.Path)
		r.record(m)
	}
}

// fits reports whether a list or a map has at most MaxEntries entries, and records a mistake if it has more.
func (r *Reader) fits(path string, entries int) bool {
	if entries > MaxEntries {
		r.Fail(path, nil, "has %d entries; give at most %d", entries, MaxEntries)
		r.unread[path] = true
	}
	return entries <= MaxEntries
}

// Warn records a warning about the argument at path.
func (r *Reader) Warn(path, format string, args ...any) {
	r.Warnings = append(r.Warnings, path+": "+fmt.Sprintf(format, args...))
}

// Err returns one error that lists every mistake so far, or nil.
func (r *Reader) Err() error {
	switch {
	case r.upstream != nil:
		return r.upstream
	case len(r.mistakes) == 0:
		return nil
	}
	return &Mistakes{r.subject, r.mistakes}
}

// String reads a string and trims the space around it. Use Text where space matters.
func (r *Reader) String(path string, in pulumi.StringInput) Value[string] {
	v := r.Text(path, in)
	v.V = strings.TrimSpace(v.V)
	return v
}

// Text reads a string as it is.
func (r *Reader) Text(path string, in pulumi.StringInput) Value[string] {
	return read[string](r, path, in)
}

// Int reads a whole number.
func (r *Reader) Int(path string, in pulumi.IntInput) Value[int] { return read[int](r, path, in) }

// Bool reads true or false.
func (r *Reader) Bool(path string, in pulumi.BoolInput) Value[bool] { return read[bool](r, path, in) }

// Strings reads a list of strings.
func (r *Reader) Strings(path string, in pulumi.StringArrayInput) Value[[]string] {
	return read[[]string](r, path, in)
}

// StringMap reads a map of strings.
func (r *Reader) StringMap(path string, in pulumi.StringMapInput) Value[map[string]string] {
	return read[map[string]string](r, path, in)
}

// Map reads a map of anything.
func (r *Reader) Map(path string, in pulumi.MapInput) Value[map[string]any] {
	return read[map[string]any](r, path, in)
}

// Plain wraps a plain argument, so that it can be checked like the others.
func Plain[T any](r *Reader, path string, value T) Value[T] {
	return Value[T]{V: value, Path: path, Set: true, reader: r}
}

func read[T any](r *Reader, path string, in any) Value[T] {
	v := Value[T]{Path: path, reader: r}
	if in == nil {
		return v
	}
	raw, origin, err := await(r.ctx.Context(), in)
	v.Set, v.Origin = true, origin
	if err != nil {
		r.upstream = errors.Join(r.upstream, fmt.Errorf("%s: %s: %w", r.subject, path, err))
		v.Unknown = true
	} else if raw != nil && !v.Unknown {
		value := reflect.ValueOf(raw)
		if kind := value.Kind(); (kind == reflect.Slice || kind == reflect.Map) && !r.fits(path, value.Len()) {
			return v
		}
		// pulumi.ID and the like are strings under another name.
		v.V = value.Convert(reflect.TypeFor[T]()).Interface().(T)
	}
	return v
}
