package ui

import (
	"github.com/authz/authz/internal/mcp/toolcall"
)

// Paths below a server. A tool's name is in the query, since it can be any text.
const (
	ToolsPath   = "/tools"
	ToolPath    = "/tool"
	TextsPath   = toolcall.TextsPath
	AcceptPath  = "/accept"
	WordingPath = "/wording"
	ToolParam   = "tool"
)

// ToolLinks are those of one server's tools, in the console or among an owner's own pages.
type ToolLinks struct{ server string }

// Tools are the console's.
func (l Links) Tools(server string) ToolLinks { return ToolLinks{l.Server(server)} }

// OwnedTools are for a server's owners, who need no role.
func (l Links) OwnedTools(server string) ToolLinks {
	return ToolLinks{child(l.Base+OwnedServersPath, server)}
}

// List has all the server's tools.
func (l ToolLinks) List() string { return l.server + ToolsPath }

// Add is the form for a contract that names its own tool.
func (l ToolLinks) Add() string { return l.Edit("") }

// Tool is one tool's page.
func (l ToolLinks) Tool(name string) string { return l.below("", name) }

// Accept approves a tool as the server shows it now.
func (l ToolLinks) Accept(name string) string { return l.below(AcceptPath, name) }

// Wording lets a tool's wording vary by caller.
func (l ToolLinks) Wording(name string) string { return l.below(WordingPath, name) }

// Edit is the form of a tool's contract.
func (l ToolLinks) Edit(name string) string { return l.below(EditPath, name) }

// Remove asks before it removes that contract.
func (l ToolLinks) Remove(name string) string { return l.below(RemovePath, name) }

// Texts lists all else that the server tells a model.
func (l ToolLinks) Texts() string { return l.server + TextsPath }

// AcceptTexts approves some of those as they are now.
func (l ToolLinks) AcceptTexts() string { return l.Texts() + AcceptPath }

// Metadata finds a tool's among the texts.
func (l ToolLinks) Metadata(name string) string {
	return WithParam(l.Texts(), "q", "tool "+name)
}

func (l ToolLinks) below(page, name string) string {
	return WithParam(l.server+ToolPath+page, ToolParam, name)
}
