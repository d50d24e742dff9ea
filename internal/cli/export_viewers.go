package cli

// viewerFormats are the timelines and the profiles.
func viewerFormats() []exportFormat { return nil }
