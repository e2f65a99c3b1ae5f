"""From a policy's scores to decisions: limits, reasons, rule trees and questions for the expert."""
