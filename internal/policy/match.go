package policy

import (
	"slices"

	"github.com/authz/authz/internal/catalog"
	"github.com/authz/authz/internal/catalog/condition"
)

func (q *Question) match(rule *catalog.CompiledRule) truth {
	if !q.fitsClients(rule) {
		return no
	}
	who := q.who(rule)
	if who == no {
		return no
	}
	return min(who, q.when(rule))
}

func (q *Question) who(rule *catalog.CompiledRule) truth {
	if rule.Effect != catalog.Deny {
		return q.Subject.isAnyOf(rule.Principals)
	}
	who := q.Subject.asDenied().isAnyOf(rule.Principals)
	for _, actor := range q.Actors {
		who = max(who, (&Subject{ID: actor}).isAnyOf(rule.Principals))
	}
	return who
}

func (q *Question) fitsClients(rule *catalog.CompiledRule) bool {
	return rule.Clients == nil || q.goesThroughAny(rule)
}

// goesThroughAny lets a deny rule see the actors and every app too, or delegating or a closer app would get round it.
func (q *Question) goesThroughAny(rule *catalog.CompiledRule) bool {
	isListed := func(id string) bool {
		return slices.ContainsFunc(rule.Clients, func(listed string) bool { return catalog.IDCovers(listed, id) })
	}
	if rule.Effect != catalog.Deny {
		return isListed(q.Client)
	}
	isListedApp := func(app *catalog.Client) bool { return isListed(app.ID) }
	isListedActor := func(actor string) bool {
		id, _ := catalog.ClientOf(actor) // A workload's ID is its subject.
		return isListed(id)
	}
	return isListed(q.Client) || slices.ContainsFunc(q.apps, isListedApp) ||
		slices.ContainsFunc(q.Actors, isListedActor)
}

// when evaluates a rule's condition. Where it sees groups as PROVIDER/NAME, it is
// evaluated again with the bare names added, and the stricter result counts. So a
// bare name can take access away but never give it, and adding a second provider
// neither disarms a deny rule nor lets that provider's groups pass as the first's.
func (q *Question) when(rule *catalog.CompiledRule) truth {
	if rule.When == "" {
		return yes
	}
	least, most := q.bounds(rule.Condition, rule.QualifiesGroups)
	if rule.Effect != catalog.Deny {
		return least
	}
	for _, app := range q.apps { // The condition may name any of them as client.id.
		if app.ID != q.Client {
			asApp := *q
			asApp.Client = app.ID
			_, result := asApp.bounds(rule.Condition, rule.QualifiesGroups)
			most = max(most, result)
		}
	}
	return most
}

// bounds are a condition's results with and without the subject's DenyGroups, in order.
func (q *Question) bounds(when *condition.Condition, qualifiesGroups bool) (least, most truth) {
	least, most = q.boundsFor(q.Subject.Groups, when, qualifiesGroups)
	if len(q.Subject.DenyGroups) == 0 {
		return least, most
	}
	low, high := q.boundsFor(q.Subject.asDenied().Groups, when, qualifiesGroups)
	return min(least, low), max(most, high)
}

// boundsFor are a condition's results with and without the groups' bare names, in order.
func (q *Question) boundsFor(groups []Group, when *condition.Condition, qualifiesGroups bool) (least, most truth) {
	var bare, qualified []string
	for _, group := range groups {
		bare = append(bare, group.Name)
		if qualifiesGroups {
			qualified = append(qualified, group.String())
		}
	}
	if !qualifiesGroups {
		result := q.evaluate(when, bare)
		return result, result
	}
	strict, loose := q.evaluate(when, qualified), q.evaluate(when, slices.Concat(qualified, bare))
	return min(strict, loose), max(strict, loose)
}

func (q *Question) evaluate(when *condition.Condition, groups []string) truth {
	if when == nil {
		return unknown
	}
	kind := "client"
	if q.Subject.IsPerson {
		kind = "user"
	} else if _, isWorkload := catalog.WorkloadOf(q.Subject.ID); isWorkload {
		kind = "workload"
	}
	holds, err := when.Holds(&condition.Facts{
		SubjectID: q.Subject.ID, SubjectKind: kind, Email: q.Subject.Email,
		Groups: groups, GroupsUnknown: len(q.Subject.GroupsUnknown) > 0,
		ClientID: q.Client, ServerName: q.Server, Now: q.Now, Args: q.args,
	})
	if err != nil {
		return unknown
	}
	return truthOf(holds)
}
