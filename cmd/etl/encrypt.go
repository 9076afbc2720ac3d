package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etl-run/etl/internal/secret"
)

const maxSecretSize = 1 << 20

func encryptCommand(out *console) *cobra.Command {
	var flags projectFlags
	command := &cobra.Command{
		Use:   "encrypt [TEXT]",
		Short: "Print a secret as an ENC(…) value for the project's settings",
		Long: `Print a secret as an ENC(…) value for the project's settings.

Without TEXT it is read from standard input, which other users cannot see.
The key is in the file encrypt.keyPath, by default etl.key, which is made if it is missing.`,
		Example: `  etl encrypt <password.txt
  etl encrypt -p application-prod.properties s3cret`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			project, err := flags.open(".")
			if err != nil {
				return exitError{exitFailed, err}
			}
			if len(args) == 0 {
				text, err := io.ReadAll(io.LimitReader(command.InOrStdin(), maxSecretSize+1))
				if err != nil || len(text) > maxSecretSize {
					return errors.Join(errors.New("standard input has to be a text of up to 1 MB"), err)
				}
				args = []string{strings.TrimSuffix(strings.TrimSuffix(string(text), "\n"), "\r")}
			}
			value, newKeyFile, err := project.Config.Encrypt(secret.New(args[0]))
			if err != nil {
				return exitError{exitFailed, err}
			}
			if newKeyFile != "" {
				out.log.Warn("made a key file; keep it out of version control, and keep a copy", "file", newKeyFile)
			}
			_, err = fmt.Fprintln(out.stdout(), value)
			return err
		},
	}
	flags.register(command.Flags())
	command.Flags().StringVarP(&flags.property, "propertyFilePath", "p", "", "the same as --property `file`")
	return command
}
