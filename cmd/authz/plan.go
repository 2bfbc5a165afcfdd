package main

import (
	"fmt"

	"github.com/authz/authz/admin"
	"github.com/authz/authz/internal/catalog"
)

func describePlan(plan admin.Plan) string {
	var lines []string
	count := map[string]int{}
	for _, change := range plan.Changes {
		count[change.Operation]++
		lines = append(lines, change.Operation+" "+catalog.Key{Kind: catalog.Kind(change.Kind), Name: change.Name}.String())
		for _, difference := range change.Differences {
			lines = append(lines, "  "+describeDifference(difference))
		}
		lines = append(lines, "")
	}
	for _, server := range plan.Proposed {
		lines = append(lines, "The approval of server "+server+" is a proposal: a second administrator must agree.")
	}
	switch {
	case plan.DryRun && len(plan.Changes) > 0:
		lines = append(lines, fmt.Sprintf("Dry run: %d to create, %d to update, %d to delete. Nothing was changed.", count["create"], count["update"], count["delete"]))
	case plan.DryRun:
		lines = append(lines, "Dry run: no changes.")
	case len(plan.Changes) > 0:
		lines = append(lines, fmt.Sprintf("Applied as revision %d: %d created, %d updated, %d deleted. Receipt %s.",
			plan.Revision, count["create"], count["update"], count["delete"], plan.Receipt))
	default:
		lines = append(lines, fmt.Sprintf("No changes: the catalog is still at revision %d.", plan.Revision))
	}
	return printableLines(lines)
}

func describeDifference(d catalog.Difference) string {
	switch {
	case d.Before == "":
		return "+ " + d.Field + ": " + d.After
	case d.After == "":
		return "- " + d.Field + ": " + d.Before
	default:
		return "~ " + d.Field + ": " + d.Before + " -> " + d.After
	}
}
