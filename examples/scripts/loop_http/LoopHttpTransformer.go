// Package loophttp is a script that asks an API about each of a list of items.
package loophttp

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/etl-run/etl/plugins"
)

// Transform requests url once for each of items, which the regular expression
// splitBy separates. In url, {NAME} stands for the item, where NAME is varName.
// If url has {page}, it counts from 1 until a page is empty. Each match of
// jsonPath is a row.
func Transform(step plugins.Step) error {
	separator, err := regexp.Compile(step.Arg("splitBy"))
	if err != nil || step.Arg("splitBy") == "" {
		return fmt.Errorf("splitBy has to be a regular expression, not %q", step.Arg("splitBy"))
	}
	client := step.HTTP(step.Arg("connectionName"))
	for _, item := range separator.Split(step.Arg("items"), -1) {
		if item == "" {
			continue
		}
		escaped := strings.ReplaceAll(url.QueryEscape(item), "+", "%20")
		address := strings.ReplaceAll(step.Arg("url"), "{"+step.Arg("varName")+"}", escaped)
		last := ""
		for page := 1; page == 1 || strings.Contains(address, "{page}"); page++ {
			body, err := get(client, strings.ReplaceAll(address, "{page}", strconv.Itoa(page)))
			if err != nil {
				return err
			}
			matches := step.JSONPath(body, step.Arg("jsonPath"))
			if len(matches) == 0 {
				break
			}
			if fmt.Sprintf("%s", matches) == last {
				return fmt.Errorf("page %d for %s repeats the one before", page, item)
			}
			last = fmt.Sprintf("%s", matches)
			for _, match := range matches {
				step.Emit(match)
			}
		}
	}
	return nil
}

func get(client *http.Client, address string) ([]byte, error) {
	response, err := client.Get(address)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
