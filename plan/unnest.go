package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Unnest repeats each row once for each element of a list, and appends the element and perhaps its position.
// A row whose list is empty or null is dropped. In a physical plan the rows keep their partitions and their order.
type Unnest struct {
	unary
	list              Expr
	element, position *Column
}

// NewUnnest returns an unnest that defines element, of the list's element type. It also defines position,
// an int64 that counts from 1, unless that is nil.
func NewUnnest(input Node, list Expr, element, position *Column) (*Unnest, error) {
	u, err := over("unnest", input, list)
	if err != nil {
		return nil, err
	}
	t, ok := list.Type().(*arrow.ListType)
	if !ok {
		return nil, fmt.Errorf("unnest needs a list, but %s is %s", brief(list), TypeName(list.Type()))
	}
	if IsVolatile(list) {
		return nil, errors.New("unnest's list must be fixed by the row: give a volatile one a name with project first")
	}
	added := []*Column{element}
	if position != nil {
		added = append(added, position)
	}
	if err := scopeOf(u.columns).define(added, func(int) bool { return false }); err != nil {
		return nil, err
	}
	if !typesEqual(element.typ, t.Elem()) || position != nil && !typesEqual(position.typ, int64Type) {
		return nil, fmt.Errorf("unnest of %s gives elements of type %s, and positions of type int64", brief(list), TypeName(t.Elem()))
	}
	u.columns = slices.Concat(u.columns, added)
	return &Unnest{u, list, element, position}, nil
}

// List returns the list of each input row.
func (u *Unnest) List() Expr { return u.list }

// Element returns the column of the elements.
func (u *Unnest) Element() *Column { return u.element }

// Position returns the column of the elements' positions, or nil.
func (u *Unnest) Position() *Column { return u.position }

// Requirements implements [Requirer].
func (u *Unnest) Requirements() []Requirement { return []Requirement{{AnyPartitioning: true}} }

// WithInputs implements [Node].
func (u *Unnest) WithInputs(inputs ...Node) (Node, error) {
	return rebuild(u, inputs, func(input Node) (*Unnest, error) { return NewUnnest(input, u.list, u.element, u.position) })
}

func (u *Unnest) String() string {
	text := fmt.Sprintf("Unnest %v as %v", u.list, u.element)
	if u.position != nil {
		text += " at " + u.position.String()
	}
	return text
}
