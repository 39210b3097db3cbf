package frozen

import "strings"

// liftSessionDefaults turns the answers of format 1 into those that follow the rise,
// which frees sessions and shared subscriptions from the bounds that were its defaults.
func liftSessionDefaults(answers []string) {
	lift := strings.NewReplacer(`"MaxMessages":100000`, `"MaxMessages":0`, `"drop_oldest"`, `"reject"`, `"ExpiresAfter":604800000000000`, `"ExpiresAfter":0`)
	for i, line := range answers {
		if strings.HasPrefix(line, "default: queue mqtt:") || strings.HasPrefix(line, "default: queue $share/") {
			answers[i] = lift.Replace(line)
		}
	}
}
