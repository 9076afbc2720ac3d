package http

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/etl-run/etl/datasource/http/jsonpath"
	"github.com/etl-run/etl/internal/httpclient"
	"github.com/etl-run/etl/internal/keys"
	"github.com/etl-run/etl/internal/rows"
)

// The values of paging.
const (
	noPaging  = "none"
	byPage    = "page"
	byOffset  = "offset"
	byCursor  = "cursor"
	byLink    = "link"
	byNextURL = "nextUrl"
)

// maxEmptyPages in a row may still point to a next one, as those of a filtered scan do.
const maxEmptyPages = 1000

// PagingKeys say how one page leads to the next.
type PagingKeys struct {
	Paging      string        `key:"paging" oneof:"none,page,offset,cursor,link,nextUrl" help:"How to get the next page: by its number, an offset, a cursor, the Link header or a URL in the answer. Without this key, an answer that shows a next page is an error."`
	Param       string        `key:"pageParam" help:"The parameter for the number, offset or cursor. By default page, offset or cursor."`
	In          string        `key:"pageParamIn" default:"query" oneof:"query,body" help:"Where that parameter goes. In a JSON body, a name such as variables.after is nested."`
	First       string        `key:"firstPage" help:"The number of the first page, 0 or 1 as the service counts, or the first offset. By default what the URL has, or else offset 0."`
	NextPath    keys.JSONPath `key:"nextPath" help:"Where the answer has the next cursor or URL, as in $.meta.next or $.data[-1].id."`
	HasMorePath keys.JSONPath `key:"hasMorePath" help:"Where the answer says, by true or false, whether more pages follow."`
	TotalPath   keys.JSONPath `key:"totalPath" help:"Where the answer has the number of items on all pages. Paging stops there, and fewer are an error."`
	MaxPages    int           `key:"maxPages" default:"100000" help:"More pages than these are an error."`
}

func (k *PagingKeys) pages() bool { return k.Paging != "" && k.Paging != noPaging }

func (k *PagingKeys) counts() bool { return k.Paging == byPage || k.Paging == byOffset }

// page is one answer.
type page struct {
	*httpclient.Response
	document jsontext.Value // nil if the answer is empty
	members  members        // of document
	// items are those that the server counts, whichever of them become rows. Only paging needs them.
	items  []jsontext.Value
	isList bool
}

// at returns the value that path, which may be nil, leads to. Null is as good as none.
func (p page) at(path *jsonpath.Path) jsontext.Value {
	if path == nil || p.document == nil {
		return nil
	}
	if found := path.Select(p.document).Matches; len(found) > 0 && found[len(found)-1].Kind() != 'n' {
		return found[len(found)-1]
	}
	return nil
}

// pager holds the request for the next page, and decides when there is none.
// A short page is not the end, as a server may give fewer items than asked for.
type pager struct {
	*PagingKeys
	next, hasMore, total *jsonpath.Path

	request httpclient.Request
	done    bool

	position      int64  // the number or offset in request
	cursor        string // or link, in request
	expected      int64  // items, as last told by total
	count, empty  int
	items         int64
	last, largest int // sizes of pages
	contents      map[[sha256.Size]byte]int
	cursors       map[[sha256.Size]byte]bool
}

func (k *PagingKeys) newPager(first httpclient.Request) (_ *pager, err error) {
	p := &pager{PagingKeys: k, request: first, contents: map[[sha256.Size]byte]int{}, cursors: map[[sha256.Size]byte]bool{}}
	optional := func(key string, text keys.JSONPath) (path *jsonpath.Path) {
		if text != "" && err == nil {
			path, err = parsePath(key, text)
		}
		return path
	}
	p.next, p.hasMore, p.total = optional("nextPath", k.NextPath), optional("hasMorePath", k.HasMorePath), optional("totalPath", k.TotalPath)
	switch {
	case err != nil:
		return nil, err
	case !k.pages() && (k.Param != "" || k.First != "" || p.hasMore != nil || p.total != nil):
		return nil, errors.New("pageParam, firstPage, hasMorePath and totalPath have no effect without paging")
	case (p.next != nil) != (k.Paging == byCursor || k.Paging == byNextURL):
		return nil, errors.New("paging=cursor and paging=nextUrl need nextPath, and no other paging uses it")
	case k.In == "body" && (jsontext.Value(first.Body).Kind() != '{' || !jsontext.Value(first.Body).IsValid()):
		return nil, errors.New("pageParamIn=body needs a requestBody that is a JSON object")
	case !k.counts():
		return p, nil
	}
	start := cmp.Or(k.First, p.parameter())
	if start == "" && k.Paging == byPage {
		// A wrong guess would lose the first page, unnoticed.
		return nil, errors.New("paging=page needs firstPage=0 or firstPage=1, as the service counts")
	}
	if p.position, err = strconv.ParseInt(cmp.Or(start, "0"), 10, 64); err != nil {
		return nil, errors.New("the first page or offset is not a whole number")
	}
	p.advance(0)
	return p, nil
}

func (p *pager) advance(by int) {
	p.position += int64(by)
	p.setParameter(strconv.AppendInt(nil, p.position, 10))
}

// afterShortPage reports whether the last page was smaller than another, and so likely the final one.
func (p *pager) afterShortPage() bool {
	return p.last < p.largest && p.hasMore == nil && p.total == nil
}

// unlessPastEnd returns the error of a request, unless it is how the server says that the pages are over.
func (p *pager) unlessPastEnd(err error) error {
	switch status := httpclient.StatusOf(err); {
	case !p.counts() || p.count == 0 || status != http.StatusNotFound && status != http.StatusRequestedRangeNotSatisfiable:
		return err
	case p.afterShortPage():
		return nil
	}
	return fmt.Errorf("%w; if that is how the service ends its pages, set totalPath or hasMorePath", err)
}

// turn takes the answer to request, and reports whether its rows are new.
func (p *pager) turn(page page) (isNew bool, err error) {
	p.count++
	switch {
	case !p.pages():
		if p.done = true; p.Paging == "" {
			err = page.refuseMore("set paging to read them all, or paging=none for this one alone")
		}
		return err == nil, err
	case p.counts() && !page.isList:
		return false, errors.New("jsonPath leads to no list, so the last page could not be told; point it at the items, as in $.data")
	}
	if earlier := p.remember(page); earlier > 0 {
		if p.done = true; earlier == p.count-1 && p.afterShortPage() { // The server clamps to its last page.
			return false, nil
		}
		return false, fmt.Errorf("page %d repeats page %d, so the service ignores %s or goes in circles; check pageParam, or set totalPath or hasMorePath",
			p.count, earlier, p.param())
	}
	if err := p.step(page); err != nil {
		return false, err
	}
	switch {
	case p.done && p.items < p.expected:
		err = fmt.Errorf("the pages end after %d items, and totalPath says %d", p.items, p.expected)
	case !p.done && p.count >= p.MaxPages:
		err = fmt.Errorf("there are more than %d pages; raise maxPages", p.MaxPages)
	case !p.done && p.empty >= maxEmptyPages:
		err = fmt.Errorf("%d pages in a row are empty, and each points to another; set hasMorePath", p.empty)
	}
	return err == nil, err
}

// remember counts a page's items, or returns the number of the page that had the same.
func (p *pager) remember(page page) (earlier int) {
	if len(page.items) == 0 {
		p.empty++
		return 0
	}
	hash := sha256.New()
	for _, item := range page.items {
		hash.Write(item)
		hash.Write([]byte{','})
	}
	content := [sha256.Size]byte(hash.Sum(nil))
	if earlier = p.contents[content]; earlier == 0 {
		p.contents[content], p.empty, p.last = p.count, 0, len(page.items)
		p.items, p.largest = p.items+int64(p.last), max(p.largest, p.last)
	}
	return earlier
}

// step sets done, or else the request for the page after this one.
func (p *pager) step(page page) error {
	promised := false
	if p.hasMore != nil {
		var err error
		if promised, err = strconv.ParseBool(plain(page.at(p.hasMore))); err != nil {
			return fmt.Errorf("hasMorePath=%s leads to neither true nor false", p.hasMore)
		}
		p.done = !promised
	}
	if p.total != nil {
		if _, _, stoppedCounting := page.hits(); stoppedCounting {
			return errors.New("the server has stopped counting the hits, so totalPath is too low; ask with track_total_hits=true")
		}
		// Some services tell it on the first page only.
		if total, err := strconv.ParseInt(plain(page.at(p.total)), 10, 64); err == nil {
			p.expected = total
		} else if p.count == 1 {
			return fmt.Errorf("totalPath=%s leads to no whole number", p.total)
		}
		p.done = p.done || p.counts() && !promised && p.items >= p.expected
	}
	switch {
	case p.done:
	case !p.counts():
		return p.follow(page, promised)
	case len(page.items) == 0 && !promised:
		p.done = true
	case p.Paging == byPage:
		p.advance(1)
	case len(page.items) == 0:
		return errors.New("the page is empty though more follow, so the next offset is unknown")
	default:
		p.advance(len(page.items))
	}
	return nil
}

// follow goes where the page points.
func (p *pager) follow(page page, promised bool) (err error) {
	next := page.at(p.next)
	if p.Paging == byLink {
		next = rows.AppendJSONString(nil, []byte(page.nextLink()))
	}
	cursor := plain(next)
	digest := sha256.Sum256([]byte(cursor))
	// A cursor that stays is a scroll, or the tip of a feed.
	switch stays := cursor == p.cursor; {
	case stays && cursor != "" && page.Resent && p.total == nil:
		return errors.New("an answer was lost and the cursor stays the same, as a scroll's does, so a page may have been skipped; run the job again, or set totalPath")
	case cursor == "" || next.Kind() == 'f' || stays && len(page.items) == 0:
		if p.done = true; promised {
			return errors.New("hasMorePath says that more pages follow, but the answer does not point to one; check nextPath")
		} else if p.count == 1 {
			return page.refuseMore("check paging and nextPath, which find none")
		}
		return nil
	case p.cursors[digest] && !stays:
		return fmt.Errorf("page %d points back to an earlier one, so the pages go in circles", p.count)
	case p.Paging == byCursor:
		p.setParameter(next)
	case next.Kind() != '"':
		return fmt.Errorf("nextPath=%s leads to no URL", p.next)
	default:
		if p.request.Link, err = httpclient.Follow(page.URL, cursor); err != nil {
			return fmt.Errorf("the link to the next page: %w", err)
		}
	}
	p.cursor, p.cursors[digest] = cursor, true
	return nil
}
