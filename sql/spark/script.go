package spark

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/etl-run/etl/internal/rows"
	"github.com/etl-run/etl/sql"
	"github.com/etl-run/etl/sql/spark/expr"
	"github.com/etl-run/etl/sql/spark/syntax"
)

// script runs the statements of one call of Query.
type script struct {
	engine *Engine
	inputs []sql.Input
	// inputsTaken is set once a query has the inputs, and so closes them.
	inputsTaken  bool
	regexColumns bool
}

func (s *script) closeInputs() {
	if !s.inputsTaken {
		for _, input := range s.inputs {
			_ = input.Rows.Close() // Nothing was read.
		}
	}
}

// runForEffect runs a statement whose result nobody reads. As in Spark, a query is only checked.
func (s *script) runForEffect(ctx context.Context, statement syntax.Statement) error {
	if query, ok := statement.(*syntax.Query); ok {
		return s.translate(ctx, query, func(t *translator) { t.query(query, scope{}) })
	}
	result, err := s.run(ctx, statement)
	if err != nil {
		return err
	}
	return result.Close()
}

func (s *script) run(ctx context.Context, statement syntax.Statement) (rows.Stream, error) {
	result, err := s.dispatch(ctx, statement)
	if err != nil {
		return nil, locate(statement, err)
	}
	if result == nil {
		result = rows.FromBatches(nil)
	}
	return result, nil
}

func (s *script) dispatch(ctx context.Context, statement syntax.Statement) (rows.Stream, error) {
	e := s.engine
	switch statement := statement.(type) {
	case *syntax.Query:
		return s.open(ctx, statement, nil, false)
	case *syntax.Set:
		return e.set(ctx, statement)
	case *syntax.Reset:
		return nil, e.reset(ctx, statement.Key)
	case *syntax.Use:
		return nil, s.use(ctx, statement)
	case *syntax.Maintenance:
		return nil, nil
	case *syntax.CreateView:
		if statement.Temporary {
			return nil, s.createView(ctx, statement)
		}
	case *syntax.Describe:
		if err := s.describeTemp(ctx, statement); err != nil {
			return nil, err
		}
	case *syntax.Drop:
		if dropped, err := e.dropTemp(ctx, statement.Name); dropped || err != nil {
			return nil, err
		}
		if e.config.Catalog == nil && statement.IfExists {
			return nil, nil
		} else if e.config.Catalog == nil {
			return nil, fmt.Errorf("there is no table or view named %s", statement.Name)
		}
	}
	if name, changes := changedTable(statement); changes {
		if exists, err := e.isTemp(ctx, name); err != nil {
			return nil, err
		} else if exists {
			return nil, fmt.Errorf("%s is a temp table or view, which can only be replaced as a whole; a warehouse table of that name needs its database before it", name)
		}
	}
	return s.runInCatalog(ctx, statement)
}

func (s *script) runInCatalog(ctx context.Context, statement syntax.Statement) (rows.Stream, error) {
	if s.engine.config.Catalog == nil {
		return nil, errors.New("this statement needs a warehouse, and there is none here; only queries, temp views and SET can run")
	}
	return s.engine.config.Catalog.Run(ctx, statement, s.engine.snapshot().database, s)
}

// describeTemp turns DESCRIBE of a temp table or view, which the catalogue does not know, into that of a query.
func (s *script) describeTemp(ctx context.Context, describe *syntax.Describe) error {
	if describe.Query != nil {
		return nil
	}
	exists, err := s.engine.isTemp(ctx, describe.Table)
	if exists {
		all := &syntax.Select{Items: []syntax.Item{{Expr: &syntax.Star{}}}, From: &syntax.Table{TableName: describe.Table}}
		describe.Query = &syntax.Query{At: describe.At, Body: all}
	}
	return err
}

// changedTable returns the table whose rows statement changes.
func changedTable(statement syntax.Statement) (syntax.TableName, bool) {
	switch statement := statement.(type) {
	case *syntax.Insert:
		return statement.Table, true
	case *syntax.Truncate:
		return statement.Table, true
	case *syntax.Update:
		return statement.Table.TableName, true
	case *syntax.Delete:
		return statement.Table.TableName, true
	case *syntax.Merge:
		return statement.Table.TableName, true
	}
	return syntax.TableName{}, false
}

func (s *script) use(ctx context.Context, use *syntax.Use) error {
	database := strings.ToLower(use.Database)
	if database != DefaultDatabase {
		// The catalogue fails if there is no such database.
		if _, err := s.runInCatalog(ctx, use); err != nil {
			return err
		}
	}
	s.engine.change(func(now *state) { now.database = database })
	return nil
}

// Select implements Queries.
func (s *script) Select(ctx context.Context, query *syntax.Query, as []expr.Type) (rows.Stream, error) {
	return s.open(ctx, query, as, true)
}

// Setting returns what SET has given key, or "". The catalogue asks for those that concern it.
func (s *script) Setting(key string) string { return s.engine.snapshot().settings[key] }

func (s *script) open(ctx context.Context, query *syntax.Query, as []expr.Type, forCatalog bool) (rows.Stream, error) {
	var text string
	var inputs []sql.Input
	err := s.translate(ctx, query, func(t *translator) {
		t.forCatalog = forCatalog
		text = t.statement(query, as)
		if !s.inputsTaken && (t.readsInputs || !forCatalog) {
			inputs, s.inputsTaken = s.inputs, true
		}
	})
	if err != nil {
		return nil, err
	}
	result, err := s.engine.embedded.Query(ctx, sql.Generated+text, inputs...)
	return result, locate(query, err)
}

func (s *script) input(name string) (rows.Schema, bool) {
	if i := slices.IndexFunc(s.inputs, func(in sql.Input) bool { return strings.EqualFold(in.Name, name) }); i >= 0 {
		return s.inputs[i].Rows.Schema(), true
	}
	return nil, false
}

// placedError is a *sql.SyntaxError that keeps its cause.
type placedError struct {
	offset int
	cause  error
}

func (e *placedError) Error() string { return e.cause.Error() }

func (e *placedError) Unwrap() []error {
	return []error{&sql.SyntaxError{Offset: e.offset, Message: e.Error()}, e.cause}
}

// locate places err at a node, unless it is nil or has a place.
func locate(at syntax.Node, err error) error {
	if _, placed := errors.AsType[*sql.SyntaxError](err); placed || err == nil {
		return err
	}
	return &placedError{at.Offset(), err}
}
