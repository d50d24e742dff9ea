package cli

import (
	"bytes"
	"cmp"
	"go/build"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/etw/etw/internal/cli/exit"
	"github.com/etw/etw/internal/codegen"
)

func compileCommand() *cobra.Command {
	var language, folder string
	var options codegen.Options
	cmd := &cobra.Command{
		Use:   "compile --lang go|c|cs [-o DIR] FILE...",
		Short: "Generate the Go, C or C# that writes a manifest's events",
		Example: `  etw manifest compile --lang c -o include shop.man
  //go:generate etw manifest compile --lang go shop.man`,
		Args: needs(1, -1, "a manifest"),
		RunE: func(_ *cobra.Command, paths []string) error {
			if codegen.Languages[language] == nil {
				return exit.Usagef("--lang must be go, c or cs")
			}
			if options.Base != "" && (len(paths) > 1 || options.Base != filepath.Base(options.Base)) {
				return exit.Usagef("--name goes with one manifest, and has no folder")
			}
			for _, path := range paths {
				if err := compileManifest(path, language, folder, options); err != nil {
					return err
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&language, "lang", "", "the `LANGUAGE`: go, c or cs")
	flags.StringVarP(&folder, "output", "o", ".", "write into `DIR`")
	flags.StringVar(&options.Base, "name", "", "the `BASE` of the file's name (default the manifest's)")
	flags.StringVar(&options.Namespace, "package", "", "Go's package `NAME` (default that of DIR)")
	flags.StringVar(&options.Namespace, "namespace", "", "C#'s namespace `NAME` (default none)")
	flags.StringVar(&options.Prefix, "prefix", "", "start the write functions with `TEXT`, in place of Write or EventWrite")
	flags.StringVar(&options.Strip, "strip-prefix", "", "remove `TEXT` from the start of events' symbols")
	flags.StringVar(&options.Wrapper, "mc-wrapper", "", "")
	flags.Lookup("mc-wrapper").Hidden = true // it is mc's -cs and -css
	return cmd
}

func compileManifest(path, language, folder string, options codegen.Options) error {
	definitions, err := loadManifest(path)
	if err != nil {
		return err
	}
	options.Base = cmp.Or(options.Base, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), "manifest")
	if language == "go" && options.Namespace == "" {
		options.Namespace = packageOf(folder)
	}
	file, err := codegen.Languages[language](definitions, options)
	if err != nil {
		return exit.Usagef("%w", err)
	}
	showFaults(path, file.Warnings)
	target := filepath.Join(folder, file.Name)
	if old, _ := os.ReadFile(target); bytes.Equal(old, file.Text) {
		return nil // so that make rebuilds nothing
	}
	if err := os.MkdirAll(cmp.Or(folder, "."), 0o777); err != nil {
		return err
	}
	return os.WriteFile(target, file.Text, 0o666)
}

// packageOf names the package that is in a folder, or a new one.
func packageOf(folder string) string {
	if found, _ := build.ImportDir(cmp.Or(folder, "."), 0); found.Name != "" {
		return found.Name
	}
	absolute, _ := filepath.Abs(folder)
	return codegen.GoPackage(filepath.Base(absolute))
}
