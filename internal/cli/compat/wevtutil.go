package compat

import (
	"fmt"
	"os"
	"strings"

	"github.com/etw/etw/internal/cli/exit"
	"github.com/etw/etw/internal/schema/installed"
	"github.com/etw/etw/internal/schema/manifest"
)

var wevtutil = &Tool{
	Name: "wevtutil", Short: "Install, uninstall and show manifests", run: runWevtutil,
	help: `Install, uninstall and show manifests, as etw manifest and etw providers do.

  wevtutil im|install-manifest FILE [/rf:PATH] [/mf:PATH] [/pf:PATH]
  wevtutil um|uninstall-manifest FILE
  wevtutil ep|enum-publishers
  wevtutil gp|get-publisher NAME [/ge:true] [/gm:true] [/f:text|xml]

  /rf, /mf, /pf  replace the manifest's resource, message and parameter file names.
                 Those files need not exist: events are decoded by the manifest itself.
  /ge            also list the events
  /gm            give the messages
`,
}

func runWevtutil(c *call) error {
	switch verb := strings.ToLower(c.args[0]); verb {
	case "im", "install-manifest":
		return installManifest(c)
	case "um", "uninstall-manifest":
		return uninstallManifest(c)
	case "ep", "enum-publishers":
		_, err := wevtutilOperand(c, "", flagTable{})
		if err == nil {
			for _, entry := range installed.List() {
				printf("%s\n", entry.Name)
			}
		}
		return err
	case "gp", "get-publisher":
		return getPublisher(c)
	case "el", "enum-logs", "gl", "get-log", "sl", "set-log", "qe", "query-events", "gli", "get-loginfo", "get-log-info",
		"epl", "export-log", "al", "archive-log", "cl", "clear-log":
		return refusal(c.args[0], "there are no event logs here; record a channel with etw start NAME -p PROVIDER:::channel=CHANNEL")
	}
	return exit.Usagef("unknown command %s; there are im, um, ep and gp", c.args[0])
}

// wevtutilOperand reads a command's flags, and its one operand unless what is "".
func wevtutilOperand(c *call, what string, flags flagTable) (string, error) {
	flags["r|remote|u|username|p|password|a|authentication"] = refuse("it works on this machine only")
	flags["uni|unicode"] = func(s *scanner) {
		if s.truth() {
			s.fail(refusal(s.flag, "the output is UTF-8"))
		}
	}
	operands, err := syntax{flags: flags}.scan(c.args[1:])
	switch {
	case err != nil || what == "" && len(operands) == 0:
		return "", err
	case what == "":
		return "", exit.Usagef("%s does not take %q", c.args[0], operands[0])
	case len(operands) != 1:
		return "", exit.Usagef("%s needs %s", c.args[0], what)
	}
	return operands[0], nil
}

func installManifest(c *call) error {
	files := map[string]string{}
	replace := func(attribute string) func(*scanner) { return func(s *scanner) { files[attribute] = s.value() } }
	path, err := wevtutilOperand(c, "one manifest", flagTable{
		"rf|resourcefilepath": replace("resourceFileName"), "mf|messagefilepath": replace("messageFileName"),
		"pf|parameterfilepath": replace("parameterFileName"),
	})
	if err == nil {
		err = c.etw("manifest", "install", "--", path)
	}
	if err != nil || len(files) == 0 {
		return err
	}
	definitions, err := readDefinitions(path)
	for _, d := range definitions {
		for _, attribute := range publisherFiles {
			if file, given := files[attribute]; given {
				d.SetAttribute(attribute, file)
			}
		}
		if _, err := installed.Install(d); err != nil {
			return err
		}
	}
	return err
}

// uninstallManifest succeeds with nothing installed, as scripts run it before each im.
func uninstallManifest(c *call) error {
	path, err := wevtutilOperand(c, "one manifest", flagTable{})
	if err != nil {
		return err
	}
	definitions, err := readDefinitions(path)
	for _, d := range definitions {
		if _, found := installed.Find(d.GUID); found && err == nil {
			err = c.etw("manifest", "uninstall", d.GUID.String())
		}
	}
	return err
}

func readDefinitions(path string) ([]*manifest.Definition, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	definitions, err := manifest.Read(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return definitions, nil
}
