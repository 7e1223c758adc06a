package cli

import (
	"path/filepath"
	"strings"

	"trestle/internal/importer"
)

type importCommand struct {
	Sources []string `arg:"" name:"source" help:"Folders of BizTalk projects, binding files, and the JSON files of pipelines and Logic Apps or folders of them."`
	Out     string   `short:"o" required:"" placeholder:"DIR" help:"The folder to make."`
	Project string   `placeholder:"DIR" help:"A wider folder that holds what the sources refer to."`
}

func (c *importCommand) Run(s *session) error {
	report, err := importer.Import(importer.Request{Sources: c.Sources, Project: c.Project, Dir: c.Out}, s.options())
	if err != nil {
		return err
	}
	if s.json {
		if err := s.emit(report); err != nil {
			return err
		}
	}
	for _, item := range report.Open {
		s.say("Open: %s\n  %s", strings.ReplaceAll(importer.Describe(item), "\n", "\n  "), item.Remedy)
	}
	for _, item := range report.Differences {
		s.say("Differs: %s", importer.Describe(item))
	}
	for _, title := range report.Disabled {
		s.say("Disabled: %s", title)
	}
	for _, title := range report.Runs {
		s.say("Runs: %s", title)
	}
	for _, v := range report.Variables {
		if v.Default == "" {
			s.say("Set %s: %s", v.Name, v.About)
		}
	}
	s.say("Imported %s and %s, with %s. The report is %s.", counted(len(report.Schemas), "schema"), counted(len(report.Maps), "map"),
		counted(len(report.Open), "open item"), filepath.Join(c.Out, importer.ReportFile))
	if len(report.Open) > 0 {
		return errNeedsPerson
	}
	return nil
}
