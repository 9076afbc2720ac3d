package parser

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// ParseSchedule reads the value of schedule. The result follows the zone of the times that it is given.
func ParseSchedule(text string) (cron.Schedule, error) {
	if strings.Contains(text, "TZ=") {
		return nil, errors.New(`the zone is the job's; set it with a line such as "--  timezone=Europe/London"`)
	}
	if length, ok := strings.CutPrefix(text, "@every "); ok {
		// The library would round these without a word.
		every, err := time.ParseDuration(strings.TrimSpace(length))
		if err != nil || every < time.Second || every%time.Second != 0 {
			return nil, fmt.Errorf("%q is not a length in whole seconds with the units s, m and h, such as 30s, 15m or 2h", length)
		}
		return cron.Every(every), nil
	}
	schedule, err := cron.ParseStandard(text)
	if err != nil {
		return nil, fmt.Errorf("%w; write minute, hour, day, month and weekday (Sunday is 0), such as 30 2 * * *, or @daily, or @every 15m", err)
	}
	if schedule.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%q never fires; the fields are minute, hour, day, month and weekday", text)
	}
	return schedule, nil
}

func (p *parser) checkSchedule(d directive) {
	if d.value == "" {
		return
	}
	if _, err := ParseSchedule(d.value); err != nil {
		p.fail(d.valueAt, "schedule: %v", err)
	}
}
