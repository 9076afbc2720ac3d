package jobtest

import (
	"encoding/xml"
	"fmt"
	"io"
	"strings"
)

// Passed reports whether the case was judged, and went as expected.
func (o Outcome) Passed() bool { return o.Mistake == nil && len(o.Failures) == 0 }

// Details says all that was wrong.
func (o Outcome) Details() string {
	var parts []string
	if o.Mistake != nil {
		parts = append(parts, o.Mistake.Error())
	}
	for _, failure := range o.Failures {
		parts = append(parts, strings.ReplaceAll(failure.String(), "\n", "\n  "))
	}
	return strings.Join(parts, "\n")
}

type junitCounts struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitCounts
	Suites []*junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name string `xml:"name,attr"`
	junitCounts
	Cases []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	File    string        `xml:"file,attr"`
	Line    int           `xml:"line,attr,omitempty"`
	Seconds string        `xml:"time,attr"`
	Failure *junitProblem `xml:"failure"`
	Error   *junitProblem `xml:"error"`
}

type junitProblem struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a suite for each file, whose outcomes have to follow each other.
func WriteJUnit(to io.Writer, outcomes []Outcome) error {
	var report junitReport
	var suite *junitSuite
	for _, o := range outcomes {
		if suite == nil || suite.Name != o.File {
			suite = &junitSuite{Name: o.File}
			report.Suites = append(report.Suites, suite)
		}
		c := junitCase{Name: o.Name, Class: o.File, File: o.File, Line: o.Pos.Line, Seconds: fmt.Sprintf("%.3f", o.Took.Seconds())}
		first, _, _ := strings.Cut(o.Details(), "\n")
		for _, counts := range []*junitCounts{&report.junitCounts, &suite.junitCounts} {
			if counts.Tests++; o.Mistake != nil {
				counts.Errors, c.Error = counts.Errors+1, &junitProblem{first, o.Details()}
			} else if !o.Passed() {
				counts.Failures, c.Failure = counts.Failures+1, &junitProblem{first, o.Details()}
			}
		}
		suite.Cases = append(suite.Cases, c)
	}
	text, err := xml.MarshalIndent(report, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(to, "%s%s\n", xml.Header, text)
	}
	return err
}
