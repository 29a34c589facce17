TS_CLIENT := clients/typescript
TS_CLIENT_BIN := $(CURDIR)/$(TS_CLIENT)/node_modules/.bin
TS_CLIENT_PACKAGE := $(CURDIR)/.cache/client-typescript
TS_CLIENT_SOURCES := $(addprefix $(TS_CLIENT)/,package.json tsconfig.json buf.gen.yaml) $(wildcard api/proto/kafkasidecar/v1/*.proto) \
	$(shell find $(TS_CLIENT)/src $(TS_CLIENT)/conformance -name '*.ts' -not -path '*/gen/*')

.PHONY: build-client-typescript test-client-typescript lint-client-typescript

build-client-typescript: $(TS_CLIENT_PACKAGE)/built ## Build the TypeScript client, and pack it into .cache/client-typescript (needs Node.js 20)

test-client-typescript: $(TS_CLIENT)/build/built ## Run the TypeScript client's unit tests
	cd $(TS_CLIENT) && npm test --silent

# The build has checked the types. From the root, ESLint can reach the benchmark too.
lint-client-typescript: $(TS_CLIENT)/build/built ## Run tsc, ESLint and Prettier on the TypeScript client and its benchmark
	$(TS_CLIENT_BIN)/eslint --config $(TS_CLIENT)/eslint.config.js $(TS_CLIENT) bench/node
	cd $(TS_CLIENT) && $(TS_CLIENT_BIN)/prettier --config package.json --log-level warn --check '**/*.{ts,js}' '../../bench/node/*.mjs'

$(TS_CLIENT)/node_modules/built: $(TS_CLIENT)/package-lock.json
	cd $(TS_CLIENT) && npm ci --no-audit --no-fund --ignore-scripts --loglevel=error
	@touch $@

$(TS_CLIENT)/build/built: $(TS_CLIENT)/node_modules/built $(TS_CLIENT_SOURCES)
	rm -rf $(@D)
	cd $(TS_CLIENT) && npm run --silent build
	@touch $@

$(TS_CLIENT_PACKAGE)/built: $(TS_CLIENT)/build/built $(TS_CLIENT)/README.md
	rm -rf $(@D) && mkdir -p $(@D)
	cd $(TS_CLIENT) && npm pack --silent --ignore-scripts --pack-destination $(@D)
	@touch $@
