package inputs

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Mistake is one thing that is wrong with an argument.
type Mistake struct {
	// Path is where the user wrote it.
	Path string
	// Value is the value as it may be shown, or "".
	Value string
	// Message follows the value in a sentence, and ends with the fix.
	Message string
}

func (m Mistake) String() string {
	path := m.Path
	// Map keys are part of paths, and may hold anything.
	if strings.ContainsFunc(path, func(r rune) bool { return !unicode.IsPrint(r) }) {
		path = strconv.Quote(path)
	}
	return fmt.Sprintf("%s: %s", shorten(path, 200), strings.TrimPrefix(m.Value+" "+m.Message, " "))
}

// Mistakes is the error that a Reader returns.
type Mistakes struct {
	Subject string
	List    []Mistake
}

// maxShown keeps a mistake that every node of a large group repeats from flooding the terminal.
const maxShown = 20

func (e *Mistakes) Error() string {
	if len(e.List) == 1 {
		return fmt.Sprintf("%s: %s", e.Subject, e.List[0])
	}
	lines := []string{fmt.Sprintf("%s has %d mistakes:", e.Subject, len(e.List))}
	total, seen := map[string]int{}, map[string]int{}
	for _, m := range e.List {
		total[m.Message]++
	}
	for _, m := range e.List {
		switch seen[m.Message]++; {
		case seen[m.Message] <= maxShown:
			lines = append(lines, m.String())
		case seen[m.Message] == maxShown+1:
			lines = append(lines, fmt.Sprintf("%s (and %d more like it)", m, total[m.Message]-maxShown-1))
		}
	}
	return strings.Join(lines, "\n  - ")
}

type hidden struct{}

func show(value any) string {
	switch value.(type) {
	case nil:
		return ""
	case hidden:
		return "[secret]"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return fmt.Sprint(value)
	}
	return shorten(strings.TrimSpace(text.String()), 80)
}

func shorten(text string, limit int) string {
	if short := fmt.Sprintf("%.*s", limit, text); short != text {
		return short + "..."
	}
	return text
}
