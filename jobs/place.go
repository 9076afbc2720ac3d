package jobs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/etl-run/etl/datasource"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/jobs/runlog"
	"github.com/etl-run/etl/jobs/variables"
	"github.com/etl-run/etl/parser"
)

// place is a target with its variables expanded, by which its receipts can be
// found after the run. The run log stores it as JSON.
type place struct {
	Mode datasource.WriteMode `json:"mode"`
	Keys []keys.Option        `json:"keys"`
}

func placeOf(step *parser.Step, vars *variables.Set) (place, error) {
	settings, err := expandKeys(step.Target, vars)
	p := place{Mode: step.Mode}
	for _, setting := range settings {
		if !isSecret(setting) {
			p.Keys = append(p.Keys, keys.Option{Name: setting.Key.Name, Value: setting.Value})
		}
	}
	return p, err
}

// isSecret is also true of a password in an options block.
func isSecret(setting parser.KeySetting) bool {
	name, _, _ := strings.Cut(setting.Value, "=")
	return setting.Key.Secret || setting.Key.Name == "options" && strings.Contains(strings.ToLower(name), "pass")
}

func (p place) encode() string {
	text, _ := json.Marshal(p) // Strings always marshal.
	return string(text)
}

// withKeeper opens a stored place to look at its receipts.
func (r *Runner) withKeeper(ctx context.Context, job *parser.Job, stored runlog.Place, use func(datasource.ReceiptKeeper) error) (err error) {
	var p place
	if err := json.Unmarshal([]byte(stored.Keys), &p); err != nil {
		return fmt.Errorf("the run log's record of a target is damaged: %w", err)
	}
	i := slices.IndexFunc(r.Connectors, func(c *datasource.Connector) bool { return c.Name == stored.Type })
	if i < 0 {
		return fmt.Errorf("the run log names the unknown target type %s", stored.Type)
	}
	target := r.Connectors[i].NewTarget()
	keys.SetDefaults(target)
	for _, setting := range p.Keys {
		if key, ok := keys.Find(keys.Of(target), setting.Name); ok {
			if err := key.Set(target, setting.Value); err != nil {
				return err
			}
		}
	}
	space := r.newWorkspace(job)
	defer func() { err = errors.Join(err, space.close()) }()
	sink, err := target.Open(ctx, r.newEnv(job, space), p.Mode)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sink.Close()) }()
	if keeper, ok := sink.(datasource.ReceiptKeeper); ok {
		return use(keeper)
	}
	return nil
}

// HasAppended returns the ID of a step that appended rows in some attempt at
// the request's slot, or "". Where an attempt ended in the middle of an append, it asks the target.
func (r *Runner) HasAppended(ctx context.Context, request Request) (stepID string, err error) {
	attempts, err := r.RunLog.Attempts(ctx, request.Series, request.Slot.Key)
	if err != nil {
		return "", err
	}
	for _, attempt := range attempts {
		for _, step := range attempt.Steps {
			if step.Mode != string(datasource.Append) || step.Place == "" {
				continue
			}
			appended := step.Status == runlog.Success && step.Rows > 0
			if step.Status != runlog.Success {
				err = r.withKeeper(ctx, request.Job, runlog.Place{Type: step.Target, Keys: step.Place}, func(keeper datasource.ReceiptKeeper) error {
					found, err := keeper.Receipts(ctx, datasource.Receipt{Series: request.Series.ID(), Slot: request.Slot.Key})
					appended = slices.ContainsFunc(found, func(receipt datasource.Receipt) bool { return receipt.Step == step.ID && receipt.Rows > 0 })
					return err
				})
			}
			if err != nil || appended {
				return step.ID, err
			}
		}
	}
	return "", nil
}

// ForgetReceipts removes the receipts of a series, or with from and to those of
// a range. It looks where the run log says that they are, and, as that log may
// not be the only one, where the job would write for each of the windows.
func (r *Runner) ForgetReceipts(ctx context.Context, request Request, from, to time.Time, windows []datasource.Window) (count int64, err error) {
	places, err := r.RunLog.Places(ctx, request.Series, from, to)
	if err != nil {
		return 0, err
	}
	for _, step := range request.Job.Steps {
		for _, request.Slot.Window = range append(windows, datasource.Window{}) { // The zero window is for jobs that have none.
			if !needsReceipt(request.Job, step) {
				break
			}
			// A target that is named by a variable from a step is known only to the run log.
			if p, err := placeOf(step, request.variables("")); err == nil {
				places = append(places, runlog.Place{Type: step.Target.Connector.Name, Keys: p.encode()})
			}
			if len(targetVariables(step)) == 0 {
				break
			}
		}
	}
	seen := map[runlog.Place]bool{}
	for _, stored := range places {
		if seen[stored] {
			continue
		}
		seen[stored] = true
		err := r.withKeeper(ctx, request.Job, stored, func(keeper datasource.ReceiptKeeper) error {
			removed, err := keeper.Forget(ctx, request.Series.ID(), from, to)
			count += removed
			return err
		})
		if err != nil {
			return count, fmt.Errorf("clearing the receipts in a %s target: %w", stored.Type, err)
		}
	}
	return count, nil
}
