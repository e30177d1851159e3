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
	problems []Mistake
	// recorded holds the paths and values of the problems.
	recorded map[Mistake]bool
	failed   map[string]bool
	// unread holds the paths that Decode could not fill.
	unread   map[string]bool
	upstream error
	// Warnings are remarks that do not stop a deployment.
	Warnings []string
}

// NewReader returns a Reader whose error starts with subject, such as `EtcdTier "main"`.
func NewReader(ctx *pulumi.Context, subject string) *Reader {
	return &Reader{ctx: ctx, subject: subject, recorded: map[Mistake]bool{}, failed: map[string]bool{}, unread: map[string]bool{}}
}

// Fail records a mistake. The message says what is wrong and then how to fix it, and follows the
// value in a sentence: `is not a zone; use one of ...`. A nil value is left out.
// Only the first mistake with a path and value is kept, since the later ones follow from it.
func (r *Reader) Fail(path string, value any, format string, args ...any) {
	r.record(Mistake{path, show(value), fmt.Sprintf(format, args...)})
}

func (r *Reader) record(m Mistake) {
	head := Mistake{Path: m.Path, Value: m.Value}
	if !r.recorded[head] && !r.followsFromUnread(m.Path) {
		r.problems = append(r.problems, m)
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

// fits refuses a list or a map that is too long to be worth reading.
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
	case len(r.problems) == 0:
		return nil
	}
	return &Mistakes{r.subject, r.problems}
}

// Value is one argument after it has resolved.
type Value[T any] struct {
	// V is the value. It is the zero value when the argument is unset or unknown.
	V T
	// Path is where the user wrote it.
	Path string
	// Set says whether the argument was given at all. That is known even in preview.
	Set bool
	Origin
	reader *Reader
}

// Known says whether V can be relied on: it is set, known and has passed its checks so far.
func (v Value[T]) Known() bool { return v.Set && !v.Unknown && !v.reader.failed[v.Path] }

// Or returns v when it is set, and otherwise the fallback: a node's override, or its group's setting.
func (v Value[T]) Or(fallback Value[T]) Value[T] {
	if v.Set {
		return v
	}
	return fallback
}

// Default returns v when it is set, and otherwise the given value.
func (v Value[T]) Default(value T) Value[T] {
	if !v.Set {
		v.V, v.Set = value, true
	}
	return v
}

// Fail records a mistake in this value, hiding the value if it is secret.
func (v Value[T]) Fail(format string, args ...any) { v.failAt(v.Path, v.V, format, args...) }

func (v Value[T]) failAt(path string, shown any, format string, args ...any) {
	if v.Secret {
		shown = hidden{}
	}
	v.reader.Fail(path, shown, format, args...)
	v.reader.failed[v.Path] = true
}

// Check passes a known value through clean, which returns its normal form or says what is wrong
// in the manner of Reader.Fail. The error must not repeat the value, which may be secret.
func (v Value[T]) Check(clean func(T) (T, error)) Value[T] {
	if !v.Known() {
		return v
	}
	cleaned, err := clean(v.V)
	if err != nil {
		v.Fail("%v", err)
		return v
	}
	v.V = cleaned
	return v
}

// Each is Check for every item of a list, with one check after the other. Items that are equal once cleaned are kept once.
func Each(v Value[[]string], checks ...func(string) (string, error)) Value[[]string] {
	if !v.Known() {
		return v
	}
	items, seen := make([]string, 0, len(v.V)), map[string]bool{}
	for i, item := range v.V {
		var err error
		cleaned := item
		for _, check := range checks {
			if cleaned, err = check(cleaned); err != nil {
				break
			}
		}
		if err != nil {
			v.failAt(fmt.Sprintf("%s[%d]", v.Path, i), item, "%v", err)
		} else if !seen[cleaned] {
			items, seen[cleaned] = append(items, cleaned), true
		}
	}
	v.V = items
	return v
}

// Trimmed takes the space from around a map's values, and gives its keys their normal form. The result is never nil.
func Trimmed(v Value[map[string]string], normal func(key string) string) Value[map[string]string] {
	entries := make(map[string]string, len(v.V))
	for _, key := range Keys(v.V) {
		name, value := normal(key), strings.TrimSpace(v.V[key])
		if earlier, twice := entries[name]; twice && earlier != value {
			v.reader.Fail(v.Path, name, "is there in two spellings, with different values; keep one")
		}
		entries[name] = value
	}
	v.V = entries
	return v
}

// Entries checks every entry of a map, in the order of the keys.
func Entries(v Value[map[string]string], check func(key, value string) error) Value[map[string]string] {
	if !v.Known() {
		return v
	}
	for _, key := range Keys(v.V) {
		if err := check(key, v.V[key]); err != nil {
			v.failAt(v.Path+"."+key, v.V[key], "%v", err)
		}
	}
	return v
}

// Between returns a check that a number is in a range.
func Between(low, high int) func(int) (int, error) {
	return func(n int) (int, error) {
		if n < low || n > high {
			return n, fmt.Errorf("is out of range; use %d to %d", low, high)
		}
		return n, nil
	}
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

// Bool reads a switch.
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
