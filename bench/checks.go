package main

// checkCases compare a load that has checks with the same load without them.
func checkCases() []benchCase {
	unchecked := tool{program: "etl unchecked", job: "csv-postgres-append"}.wants(within(1.15))
	return []benchCase{
		{name: "checks-fail", output: emptyTable, peers: []tool{unchecked}},
		{name: "checks-reject", output: emptyTable, peers: []tool{unchecked}},
	}
}

func checkMemoryCases() []benchCase {
	return []benchCase{
		{name: "memory-checks-fail", job: "checks-fail", output: emptyTable},
		{name: "memory-checks-reject", job: "checks-reject", output: emptyTable},
	}
}
