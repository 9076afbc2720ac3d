package testserver

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// SMTP returns, as key=value, the settings that reach Mailpit with STARTTLS and
// a login. It accepts only recipients at example.com.
func SMTP(t testing.TB) []string {
	t.Helper()
	address, err := url.Parse(setting(t, "ETL_TEST_SMTP"))
	if err != nil {
		t.Fatal("ETL_TEST_SMTP is not a URL")
	}
	password, _ := address.User.Password()
	return []string{
		"notification.smtp.host=" + address.Hostname(), "notification.smtp.port=" + address.Port(),
		"notification.smtp.user=" + address.User.Username(), "notification.smtp.password=" + password,
		"notification.smtp.caFile=" + CAFile(t), "notification.email.sender=etl@example.com",
	}
}

// NewAddress returns a mail address that no other test uses.
func NewAddress() string { return strings.ToLower(rand.Text()) + "@example.com" }

// Mail is a message as Mailpit has decoded it.
type Mail struct {
	From          struct{ Name, Address string }
	To, Cc, Bcc   []struct{ Name, Address string }
	Subject, Text string
	// Username is the login that it was sent with.
	Username    string
	Attachments []struct{ PartID, FileName, ContentType, Content string }
}

// Inbox returns the mails to an address, newest first.
func Inbox(t testing.TB, address string) []Mail {
	t.Helper()
	decode := func(path string, into any) {
		if err := json.Unmarshal(askMailpit(t, path), into); err != nil {
			t.Fatal(err)
		}
	}
	var found struct{ Messages []struct{ ID string } }
	decode("search?query="+url.QueryEscape("to:"+address), &found)
	mails := make([]Mail, len(found.Messages))
	for i, message := range found.Messages {
		decode("message/"+message.ID, &mails[i])
		mails[i].Text = strings.ReplaceAll(mails[i].Text, "\r\n", "\n")
		for j, attachment := range mails[i].Attachments {
			mails[i].Attachments[j].Content = string(askMailpit(t, "message/"+message.ID+"/part/"+attachment.PartID))
		}
	}
	return mails
}

func askMailpit(t testing.TB, path string) []byte {
	t.Helper()
	response, err := http.Get(setting(t, "ETL_TEST_MAILPIT") + "/api/v1/" + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("Mailpit answered %s: %v", response.Status, err)
	}
	return body
}
