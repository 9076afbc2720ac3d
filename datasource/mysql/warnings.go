package mysql

import (
	"context"
	"database/sql/driver"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/etl-run/etl/datasource/relational"
)

// The server's codes for errors and warnings.
const (
	codeRowChanged         = 1020
	codeTooManyConnections = 1040
	codeDatabaseDenied     = 1044
	codeNullInNotNull      = 1048
	codeShuttingDown       = 1053
	codeDuplicateKey       = 1062
	codeTableDenied        = 1142
	codeUnknownTable       = 1146
	codeLocalNotAllowed    = 1148
	codeNotRolledBack      = 1196
	codeUserConnections    = 1203
	codeLockWaitTimeout    = 1205
	codeDeadlock           = 1213
	codeUserLimit          = 1226
	codeConcatCut          = 1260
	codeNullDefaulted      = 1263
	codeOutOfRange         = 1264
	codeTruncated          = 1265
	codeDeprecatedSyntax   = 1287
	codeOptionPrevents     = 1290
	codeWrongValue         = 1292
	codeUnknownZone        = 1298
	codeSkippedTime        = 1299
	codeResultOverPacket   = 1301
	codeNoDefault          = 1364
	codeWrongFieldValue    = 1366
	codeTooLong            = 1406
	codeUnsafeForBinlog    = 1592
	codeDeprecated         = 1681
	codeReadOnly           = 1792
	codeReadOnlyMode       = 1836
	codeConnectionKilled   = 1927
	codeRowsExaminedLimit  = 1931
	codeLockDeadlock       = 3058
	codeClusterConflict    = 3101
	codeLocalDisabled      = 3948
	codeLocalDisabledMDB   = 4166
)

// hasCode reports whether err is the server's, with one of these codes.
func hasCode(err error, codes ...uint16) bool {
	server, ok := errors.AsType[*mysql.MySQLError](err)
	return ok && slices.Contains(codes, server.Number)
}

func denied(err error) bool { return hasCode(err, codeDatabaseDenied, codeTableDenied) }

// lost reports whether the driver's error means that the connection is gone.
func lost(err error) bool {
	return errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn) || relational.NetworkFault(err) ||
		hasCode(err, codeShuttingDown, codeConnectionKilled)
}

func transient(err error) bool {
	return relational.Disconnected(err) || errors.Is(err, errLockWait) || hasCode(err, codeTooManyConnections, codeUserConnections, codeUserLimit,
		codeLockWaitTimeout, codeDeadlock, codeLockDeadlock, codeRowChanged, codeClusterConflict)
}

// cutsResult picks the warnings of a query whose result is not what it asked
// for. MariaDB drops the offset of a timestamp literal with such a warning.
func cutsResult(warning *mysql.MySQLError) bool {
	return hasCode(warning, codeConcatCut, codeResultOverPacket, codeRowsExaminedLimit) ||
		warning.Number == codeWrongValue && strings.HasPrefix(warning.Message, "Truncated incorrect datetime")
}

// altersValue picks the warnings of a statement that stored something other than it was given.
func altersValue(warning *mysql.MySQLError) bool {
	return cutsResult(warning) || hasCode(warning, codeNullInNotNull, codeNullDefaulted, codeOutOfRange,
		codeTruncated, codeSkippedTime, codeNoDefault, codeWrongFieldValue, codeTooLong)
}

// spoilsLoad picks all but the harmless: LOAD DATA LOCAL reports any error in a row as a warning.
func spoilsLoad(warning *mysql.MySQLError) bool {
	return !hasCode(warning, codeDeprecatedSyntax, codeUnsafeForBinlog, codeDeprecated)
}

func notRolledBack(warning *mysql.MySQLError) bool { return warning.Number == codeNotRolledBack }

// checkWarnings returns the first warning of the last statement that matters.
func (c *conn) checkWarnings(forDriver context.Context, matters func(*mysql.MySQLError) bool) error {
	warnings, err := relational.Lookup(forDriver, c.link, "show warnings")
	for _, row := range warnings {
		code, _ := strconv.ParseUint(row[1], 10, 16)
		if warning := (&mysql.MySQLError{Number: uint16(code), Message: row[2]}); matters(warning) {
			return warning
		}
	}
	return err
}
