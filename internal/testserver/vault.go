package testserver

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
)

// VaultServer is a Vault, with a token that may do anything.
type VaultServer struct {
	Address, Token string
	t              testing.TB
}

// Vault returns the server that ETL_TEST_VAULT names. The URL's password is the token.
func Vault(t testing.TB) VaultServer {
	t.Helper()
	address := serverURL(t, "ETL_TEST_VAULT")
	token, _ := address.User.Password()
	return VaultServer{address.Scheme + "://" + address.Host, token, t}
}

// Mount enables a secrets engine (under "sys/mounts") or a way to log in (under
// "sys/auth") until the test ends, and returns its name.
func (v VaultServer) Mount(under, settings string) string {
	v.t.Helper()
	name := "test_" + strings.ToLower(rand.Text()[:12])
	v.Call(http.MethodPost, under+"/"+name, settings)
	v.t.Cleanup(func() { v.Call(http.MethodDelete, under+"/"+name, "") })
	return name
}

// Call sends a request to the API, and returns the answer's data.
func (v VaultServer) Call(method, path, body string) map[string]any {
	v.t.Helper()
	request, err := http.NewRequest(method, v.Address+"/v1/"+path, strings.NewReader(body))
	if err != nil {
		v.t.Fatal(err)
	}
	request.Header.Set("X-Vault-Token", v.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		v.t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= 300 {
		v.t.Fatalf("%s %s: %s %s %v", method, path, response.Status, text, err)
	}
	var answer struct{ Data map[string]any }
	_ = json.Unmarshal(text, &answer) // Many answers are empty.
	return answer.Data
}
