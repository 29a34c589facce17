# The baselines are committed, so that a shallow clone without tags can be checked.
RELEASED_API := api/released/api.binpb

.PHONY: breaking freeze

breaking: $(TOOLS)/buf ## Fail if api/proto breaks the released API
	$(TOOLS)/buf breaking --against $(RELEASED_API)

freeze: breaking ## At a release: add the API and the other public names to the baselines
	go test -count=1 ./cmd/sidecar -run '^TestReleasedNamesStay$$' -freeze
	$(TOOLS)/buf build --exclude-source-info --output $(RELEASED_API)
