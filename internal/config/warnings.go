package config

import (
	"log/slog"
	"strings"
)

// LogWarnings logs each of Warnings.
func (c *Config) LogWarnings(log *slog.Logger) {
	for _, warning := range c.Warnings {
		if strings.Contains(warning, "has no effect") {
			log.Warn("a setting has no effect", "detail", warning)
		} else {
			log.Warn("a setting may not do what it says", "detail", warning)
		}
	}
}
