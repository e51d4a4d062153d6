"""Growing trees and boosting them, on data that is already clean."""
