package cli

import "slices"

func exportFormats() []exportFormat {
	return slices.Concat(
		viewerFormats(),
		fleetFormats(),
	)
}
