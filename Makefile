VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= $(if $(filter 0,$(shell id -u)),/usr/local,$(HOME)/.local)
PKG ?= ./...
FUZZTIME ?= 30s

GO_BUILD = go build -ldflags '-s -w -X main.version=$(VERSION)'
RELEASE = etl-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)

LINT_VERSION := 2.12.2
LINT_DIR := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/etl-tools/golangci-lint-$(LINT_VERSION)
LINT := $(LINT_DIR)/bin/golangci-lint

AIRFLOW_VERSION := 3.1.8
AIRFLOW_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/etl-tools/airflow-$(AIRFLOW_VERSION)

SPARK3_DIR ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/etl-tools/pyspark-3.3.2

# Servers that are already exported are used in place of a private set.
WITH_SERVERS = $(if $(ETL_TEST_POSTGRES),,.ci/servers run)

.PHONY: build test test-servers test-crash test-flow-crash test-airflow test-spark-cluster record-spark fuzz lint bench install dist clean

build:
	$(GO_BUILD) -o bin/etl ./cmd/etl

test:
	go test $(ARGS) $(PKG)

test-servers:
	ETL_TEST_SERVERS=required $(WITH_SERVERS) go test $(ARGS) $(PKG)

test-crash:
	ETL_TEST_SERVERS=required $(WITH_SERVERS) go test ./cmd/etl -run '^TestCrash$$' -count=1 -v -crash.points=200 $(ARGS)

test-flow-crash:
	ETL_TEST_SERVERS=required $(WITH_SERVERS) go test ./cmd/etl -run '^TestFlowCrash$$' -count=1 -v -parallel=3 -timeout=30m -flow.faults=100 -flow.events=1000000 $(ARGS)

test-airflow: build $(AIRFLOW_DIR)/bin/airflow
	nice .ci/test-airflow $(AIRFLOW_DIR) bin/etl

test-spark-cluster: build
	PATH=$$(.ci/servers programs):$$PATH .ci/test-spark-cluster bin/etl

record-spark: $(SPARK3_DIR)/bin/pyspark
	SPARK_LOCAL_IP=127.0.0.1 micromamba run --prefix $(SPARK3_DIR) python sql/spark/differential/record.py $(ARGS)

fuzz:
	.ci/fuzz $(FUZZTIME) $(PKG)

# A cache that other checkouts share would report their files.
lint: $(LINT)
	GOLANGCI_LINT_CACHE=$(CURDIR)/.cache/lint $(LINT) run --allow-serial-runners $(PKG)
	go vet $(PKG)

bench: build
	go build -o bin/bench ./bench
	$(WITH_SERVERS) bin/bench $(ARGS)

install: build
	install -d $(DESTDIR)$(PREFIX)/bin
	install bin/etl $(DESTDIR)$(PREFIX)/bin/etl

# -trimpath recompiles every dependency, so only releases pay for it.
dist:
	rm -rf dist/$(RELEASE)
	$(GO_BUILD) -trimpath -o dist/$(RELEASE)/etl ./cmd/etl
	git archive HEAD README.md docs examples $(wildcard LICENSE*) | tar -x -C dist/$(RELEASE)
	tar -czf dist/$(RELEASE).tar.gz -C dist $(RELEASE)
	rm -r dist/$(RELEASE)
	cd dist && shasum -a 256 $(RELEASE).tar.gz >$(RELEASE).tar.gz.sha256

clean:
	rm -rf bin dist

# conda-forge's build arrives in seconds; compiling the linter takes minutes.
$(LINT):
ifneq ($(shell command -v micromamba),)
	micromamba create --yes --quiet --prefix $(LINT_DIR) --override-channels -c conda-forge golangci-lint=$(LINT_VERSION)
else
	GOBIN=$(LINT_DIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)
endif

# This Airflow does not start with SQLAlchemy 2.1.
$(AIRFLOW_DIR)/bin/airflow:
	nice micromamba create --yes --quiet --prefix $(AIRFLOW_DIR) --override-channels -c conda-forge apache-airflow=$(AIRFLOW_VERSION) 'sqlalchemy<2.1' python=3.12

$(SPARK3_DIR)/bin/pyspark:
	micromamba create --yes --quiet --prefix $(SPARK3_DIR) --override-channels -c conda-forge pyspark=3.3.2 python=3.10 openjdk=17
