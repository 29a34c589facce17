package springconf

import (
	"regexp"
	"slices"
	"strings"
)

var profileToken = regexp.MustCompile(`[!&|(),]|[^\s!&|(),]+`)

// matchProfiles evaluates a list of expressions such as "prod & !(eu | us)", and says
// whether it is well-formed.
func matchProfiles(list string, active []string) (holds, ok bool) {
	if len(list) > maxKeyBytes {
		return false, false
	}
	e := &expression{tokens: profileToken.FindAllString(list, -1), active: active}
	holds = e.alternatives()
	return holds, !e.malformed && len(e.tokens) == 0
}

// An expression is evaluated as its tokens are taken.
type expression struct {
	tokens, active []string
	malformed      bool
}

func (e *expression) take(token string) bool {
	found := len(e.tokens) > 0 && e.tokens[0] == token
	if found {
		e.tokens = e.tokens[1:]
	}
	return found
}

func (e *expression) alternatives() bool {
	holds := e.conjunction()
	for e.take("|") || e.take(",") {
		holds = e.conjunction() || holds
	}
	return holds
}

func (e *expression) conjunction() bool {
	holds := e.operand()
	for e.take("&") {
		holds = e.operand() && holds
	}
	return holds
}

func (e *expression) operand() bool {
	switch {
	case e.take("!"):
		return !e.operand()
	case e.take("("):
		holds := e.alternatives()
		e.malformed = !e.take(")") || e.malformed
		return holds
	case len(e.tokens) == 0 || strings.ContainsAny(e.tokens[0], "&|),"):
		e.malformed = true
		return false
	}
	name := e.tokens[0]
	e.tokens = e.tokens[1:]
	return slices.Contains(e.active, name)
}
