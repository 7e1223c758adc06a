package app

import (
	"trestle/internal/setting"
	"trestle/internal/store"
	"trestle/internal/workflow"
	"trestle/internal/workflow/azure"
)

// AzureFile is azure.Settings under a name that can be embedded beside other settings.
type AzureFile = azure.Settings

func (b *builder) compileAzure(entry setting.Entry[Workflow]) (*workflow.Program, error) {
	program, err := azure.Compile(entry.Name, entry.Value.AzureFile, azure.Env{
		Files: b.files, Connections: b.app.connections, Defaults: entry.Value.Parameters(),
		CheckPort:     func(name string) error { return b.checkEnabled(store.SendPort, name) },
		CheckWorkflow: func(name string) error { return b.checkEnabled(store.Workflow, name) },
	})
	program.Filter = entry.Value.Filter
	return program, err
}
